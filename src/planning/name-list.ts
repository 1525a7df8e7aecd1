export function nameList(hosts: { name: string }[]): string {
  const names = hosts.map(({ name }) => name);
  return names.length > 6 ? `${names.slice(0, 5).join(', ')} and ${names.length - 5} more` : names.join(', ');
}
