const NATIVE_KEY =
  /^["']?(?:apiVersion|kind|kubernetes|hosts)["']?[ \t]*:|kubewright\/v1|^\s*\{\s*"?(?:name|hosts|kubernetes)"?\s*:/im;
const INI_SECTION = /^[ \t]*\[[ \t]*[a-z_][\w.-]*[ \t]*(?::[ \t]*\w+[ \t]*)?\][ \t]*(?:[#;].*)?$/im;
const YAML_START = /^(?:---|\{|["']?[\w.-]+["']?[ \t]*:(?:\s|$))/;
const GROUP_KEY = /(?:^[ \t]+|[{,][ \t]*)["']?(?:hosts|children)["']?[ \t]*:/im;

/** Tells a cluster file from the two forms of inventory by content, since file names say little. */
export function formatOf(text: string): 'native' | 'ini' | 'yaml' {
  const content = text.replace(/^[ \t]*[#;].*$/gm, '').trimStart();
  if (!YAML_START.test(content) && (INI_SECTION.test(content) || /^\S+[ \t]+ansible_\w+=/.test(content))) return 'ini';
  // A playbook also has `hosts:`, but is a list.
  if (/^(---\s+)?- /.test(content)) return 'native';
  return !NATIVE_KEY.test(content) && GROUP_KEY.test(content) ? 'yaml' : 'native';
}
