const NATIVE_KEY =
  /^["']?(?:apiVersion|kind|kubernetes|hosts)["']?[ \t]*:|kubewright\/v1|^\s*\{\s*"?(?:name|hosts|kubernetes)"?\s*:/im;
const INI_SECTION = /^[ \t]*\[[ \t]*[a-z_][\w.-]*[ \t]*(?::[ \t]*\w+[ \t]*)?\][ \t]*(?:[#;].*)?$/im;
const YAML_START = /^(?:---|\{|["']?[\w.-]+["']?[ \t]*:(?:\s|$))/;
const GROUP_KEY = /(?:^[ \t]+|[{,][ \t]*)["']?(?:hosts|children)["']?[ \t]*:/im;
const GROUP_VARS = /^[\w.-]+:[ \t]*\n\s*[ \t]vars:/im;
/** An inventory may call a group by a key of the cluster file. */
const KUBERNETES_GROUP = /^kubernetes:(?=[ \t]*\n\s*[ \t](?:children:|vars:|hosts:[ \t]*\n\s*\w))/im;

function contentOf(text: string): string {
  return text.replace(/^[ \t]*[#;].*$/gm, '').trimStart();
}

/** Whether an inventory file only gives variables to groups that another file fills. */
export function holdsOnlyVariables(text: string): boolean {
  const content = contentOf(text);
  return GROUP_VARS.test(content) && !GROUP_KEY.test(content);
}

/** Tells a cluster file from the two forms of inventory by content, since file names say little. */
export function formatOf(text: string): 'native' | 'ini' | 'yaml' {
  const content = contentOf(text);
  if (!YAML_START.test(content) && (INI_SECTION.test(content) || /^\S+[ \t]+ansible_\w+=/.test(content))) return 'ini';
  // A playbook also has `hosts:`, but is a list.
  if (/^(---\s+)?- /.test(content)) return 'native';
  if (NATIVE_KEY.test(content.replace(KUBERNETES_GROUP, ''))) return 'native';
  return GROUP_KEY.test(content) || GROUP_VARS.test(content) ? 'yaml' : 'native';
}
