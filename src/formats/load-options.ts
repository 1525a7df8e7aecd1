export interface LoadOptions {
  /** `dotted.path=value`, applied in order. */
  set?: string[];
  /** What Ansible's `-e` takes: pairs, JSON or `@file`. For inventories only. */
  extraVars?: string[];
  /** Called only if something is encrypted with Ansible Vault. */
  vaultPassword?: () => Promise<string>;
  /** Further inventories, as with a repeated `-i`. */
  moreInventories?: string[];
  /** Variables that anything in the inventory wins over, as it does over Ansible's `-u`. */
  defaultVars?: Record<string, string | undefined>;
}
