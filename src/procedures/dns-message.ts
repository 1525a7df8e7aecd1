/** A question for the address of `name`. With `padding`, it carries so many bytes more, as RFC 7830 has it. */
export function dnsQuestion(name: string, padding = 0): Buffer {
  const short = (value: number): number[] => [value >> 8, value & 0xff];
  const [recursive, address, internet, options, pad] = [0x100, 1, 1, 41, 12];
  const labels = name.split('.').flatMap((label) => [label.length, ...Buffer.from(label)]);
  const header = [0x6b77, recursive, 1, 0, 0, padding > 0 ? 1 : 0].flatMap(short);
  const extra = [0, ...[options, 4096, 0, 0, padding + 4, pad, padding].flatMap(short), ...Buffer.alloc(padding)];
  return Buffer.from([...header, ...labels, 0, ...[address, internet].flatMap(short), ...(padding > 0 ? extra : [])]);
}

/** Over TCP, a message follows its length. */
export function framed(message: Buffer): Buffer {
  return Buffer.concat([Buffer.from([message.length >> 8, message.length & 0xff]), message]);
}
