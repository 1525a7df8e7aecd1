import { expect, it } from 'vitest';
import { scriptFailure } from '../../../src/procedures/script-failure.js';

const adviceFor = (image) =>
  scriptFailure('cp1', {
    status: 1,
    stdout: '',
    stderr: `pull-failed ${image}
level=info msg="trying next host - response was http.StatusNotFound" host="mirror.test"
ctr: failed to resolve reference "${image}": failed to do request
`,
  }).problem.next;

it("points to a mirror's other name for CoreDNS, and only for that image", () => {
  expect(adviceFor('mirror.test/k8s/coredns/coredns:v1.12.1')).toContain('network.dns.imageRepository');
  expect(adviceFor('mirror.test/k8s/etcd:3.6.11-0')).not.toContain('network.dns.imageRepository');
});
