import { sh } from '../../../base/shell.js';
import { REGISTRY_DIRECTORY } from '../../../cluster/containerd-config.js';
import { CRI_SOCKET } from '../../../cluster/layout.js';
import { KUBEADM_API, yamlDocuments } from '../../../components/kubeadm-config.js';
import { job, type Context } from '../../../procedures/context.js';
import { exportProxy, writeFile } from '../../../procedures/prepare.js';

const CONFIG = '/run/kubewright/pull.yaml';

/** kubeadm's path, and the cluster configuration whose images it pulls through containerd's CRI. */
export interface Kubeadm {
  program: string;
  configuration: Record<string, unknown>;
}

export interface Pull {
  /** The smallest first. */
  images: string[];
  /** One for each version, on hosts that have them. */
  kubeadms: Kubeadm[];
  /** Whether the registry needs a login, which only the CRI knows. */
  login: boolean;
}

const FUNCTIONS = sh`pull() {
    local errors
    errors=$("\${@:2}" 2>&1 >/dev/null) || { printf 'pull-failed %s\\n%s\\n' "$1" "$errors" >&2; return 1; }
  }
  pull_missing() {
    local present image pid pids=() status=0
    present=$(ctr -n k8s.io images ls -q)
    for image; do
      grep -qFx "$image" <<<"$present" && continue
      pull "$image" ctr -n k8s.io images pull --local --hosts-dir ${REGISTRY_DIRECTORY} "$image" &
      pids+=($!)
    done
    for pid in "\${pids[@]}"; do wait "$pid" || status=1; done
    return $status
  }\n`;

/** Keeps kubeadm from looking at the host's routes, name and certificates. Nothing connects to the address. */
function configScript({ configuration }: Kubeadm): string {
  const init = {
    apiVersion: KUBEADM_API,
    kind: 'InitConfiguration',
    localAPIEndpoint: { advertiseAddress: '192.0.2.1' },
    nodeRegistration: { name: 'localhost', criSocket: CRI_SOCKET, imagePullSerial: false },
  };
  return writeFile(CONFIG, yamlDocuments(init, { ...configuration, certificatesDir: '/run/kubewright/none' }));
}

/**
 * The CRI takes less than half of ctr's processor time, and kubeadm's preflight asks it for all images at once. It is
 * left out if it would pull one that is not wanted. ctr then pulls what it has missed, and says why that fails.
 */
function headStart(kubeadm: Kubeadm, images: string[]): string {
  return (
    configScript(kubeadm) +
    sh`if listed=$(${kubeadm.program} config images list --config ${CONFIG}) &&
      ! grep -qvFx -f <(printf '%s\\n' ${images}; ctr -n k8s.io images ls -q) <<<"$listed"; then
      ${kubeadm.program} init phase preflight --config ${CONFIG} --ignore-preflight-errors=all &>/dev/null || true
    fi\n`
  );
}

export async function pullImages(context: Context, host: string, { images, kubeadms, login }: Pull): Promise<void> {
  const [first = ''] = images;
  const lines = login
    ? kubeadms.map(
        (each) => configScript(each) + sh`pull ${first} ${each.program} config images pull --config ${CONFIG}\n`,
      )
    : [
        // kubeadm would try a silent registry five times.
        kubeadms.length > 0 ? sh`pull_missing ${first}\n` : '',
        ...kubeadms.map((each) => headStart(each, images)),
        sh`pull_missing ${images}`,
      ];
  // The API server's flags may hold secrets.
  const tidy = sh`trap 'rm -f ${CONFIG}' EXIT\n`;
  await job(context, host, exportProxy(context) + FUNCTIONS + tidy + lines.join(''));
}
