import { describe, expect, it } from 'vitest';
import { Refusal } from '../../../src/base/errors.js';
import { completeShape, DEFAULT_SHAPE, freeNetworks, hostsOf } from '../../../src/lab/layout.js';
import { hostCapabilities } from '../../../src/lab/machine/runtime-spec.js';

describe('the shape of a lab', () => {
  it('fills in defaults and tidies versions', () => {
    const shape = completeShape({ workers: 0, kubernetes: ['v1.33.4', ' 1.34.3', '1.33.4'] }, DEFAULT_SHAPE);
    expect(shape).toEqual({ controlPlanes: 1, workers: 0, etcd: 0, spare: 0, kubernetes: ['1.33.4', '1.34.3'] });
  });

  it.each([{ controlPlanes: 0 }, { workers: NaN }, { spare: 40 }, { kubernetes: ['1.34'] }, { kubernetes: [] }])(
    'refuses %o',
    (asked) => expect(() => completeShape(asked, DEFAULT_SHAPE)).toThrow(Refusal),
  );

  it('gives every host of the largest lab its own address', () => {
    const hosts = hostsOf({ ...DEFAULT_SHAPE, controlPlanes: 39, workers: 39, etcd: 39, spare: 39 }, '10.213.0');
    expect(new Set(hosts.map((host) => host.address)).size).toBe(156);
  });
});

describe('the choice of a subnet', () => {
  it('skips every /24 that a route covers or lies within', () => {
    expect(freeNetworks(['default', '0.0.0.0/1', '10.213.0.0/23', '10.213.2.9', '10.213.3.128/25'])[0]).toBe(
      '10.213.4',
    );
  });

  it('finds none under a wide route', () => {
    expect(freeNetworks(['10.0.0.0/8'])).toEqual([]);
  });
});

it('gives a host neither the capabilities that act on the kernel nor those that the caller lacks', () => {
  const capabilities = hostCapabilities('CapBnd:\t000001fffeffffff\n');
  expect(capabilities).toEqual(expect.arrayContaining(['CAP_SYS_ADMIN', 'CAP_CHECKPOINT_RESTORE']));
  for (const name of ['RESOURCE', 'TIME', 'MODULE', 'RAWIO']) expect(capabilities).not.toContain(`CAP_SYS_${name}`);
});
