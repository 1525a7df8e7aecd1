import type { Fault } from '../../support/faults.js';

const PODS = '10.244.0.0/16';
const PKI = '/etc/kubernetes/pki';
const RUNTIME_DROP_IN = '/etc/systemd/system/containerd.service.d';
const MANIFESTS = '/etc/kubernetes/manifests';

const fault = (name: string, host: string, inject: string, cause?: RegExp, rest: Partial<Fault> = {}): Fault => ({
  name,
  host,
  inject,
  cause,
  ...rest,
});

const rule = (name: string, host: string, spec: string, cause?: RegExp, table = 'filter') =>
  fault(name, host, `iptables -t ${table} -I ${spec}`, cause, { tidy: `iptables -t ${table} -D ${spec}` });

const lost = (host: string, path: string, then = '') =>
  fault(`${path} is deleted`, host, `rm ${path}\n${then}`, new RegExp(`^${host}: ${path} is missing`));

/** The pod range of another node, as this one routes it. */
const PEER = "$(ip route | awk '/^10.244.* via / { print $1; exit }')";

export const NETWORK = [
  fault(
    'a neighbour entry is stale',
    'w1',
    `ip neighbour replace "$(ip route | awk '/^10.244.* via / { last = $3 } END { print last }')" lladdr 02:00:00:aa:bb:cc dev eth0 nud permanent`,
    /^w1: .*permanent neighbour entry with the address 02:00:00:aa:bb:cc/,
  ),
  fault(
    'Docker has left a policy in the legacy tables',
    'w2',
    'iptables-legacy -P FORWARD DROP',
    /^w2: The policy of the iptables-legacy chain FORWARD drops/,
  ),
  rule('forwarded traffic is dropped', 'w1', 'FORWARD -j DROP'),
  fault('the routes to other nodes are flushed', 'w2', 'ip route flush proto 107'),
  rule("the kubelet's port is closed", 'w2', 'INPUT -p tcp --dport 10250 -j DROP', /^w2: .*drops TCP port 10250/),
  rule(
    'the API cannot be reached',
    'w1',
    'OUTPUT -p tcp --dport 6443 -j REJECT',
    /^w1: .*drops connections to the API/,
  ),
  rule(
    'pods are dropped in the raw table',
    'w2',
    `PREROUTING -d ${PODS} -j DROP`,
    /^w2: An iptables rule.*PREROUTING/,
    'raw',
  ),
  rule(
    'DNS is dropped in the mangle table',
    'w1',
    'PREROUTING -i cni0 -p udp --dport 53 -j DROP',
    /^w1: .*--dport 53/,
    'mangle',
  ),
  fault(
    'only SSH gets in',
    'w1',
    'for rule in "-i lo" "-m conntrack --ctstate ESTABLISHED" "-p tcp --dport 22"; do iptables -A INPUT $rule -j ACCEPT; done; iptables -P INPUT DROP',
    /^w1: The policy of the iptables chain INPUT drops TCP port 10250/,
    { tidy: 'iptables -P INPUT ACCEPT; iptables -S INPUT | grep -e "-j ACCEPT" | sed s/-A/-D/ | xargs -L 1 iptables' },
  ),
  fault(
    'an nftables baseline forwards nothing',
    'w2',
    "nft 'add table inet baseline; add chain inet baseline through { type filter hook forward priority 0; policy drop; }'",
    /^w2: The nftables chain through of the table inet baseline drops/,
    { tidy: 'nft delete table inet baseline' },
  ),
  fault(
    'an nftables baseline lets only SSH in',
    'w2',
    "nft 'add table inet baseline; add chain inet baseline inbound { type filter hook input priority 0; policy drop; }; add rule inet baseline inbound iif lo accept; add rule inet baseline inbound ct state established,related accept; add rule inet baseline inbound tcp dport 22 accept'",
    /^w2: The nftables chain inbound of the table inet baseline drops/,
    { tidy: 'nft delete table inet baseline' },
  ),
  fault('forwarding is off', 'w1', 'sysctl -w net.ipv4.ip_forward=0', /^w1: The sysctl net.ipv4.ip_forward/),
  fault(
    'bridged traffic skips iptables',
    'w2',
    'sysctl -w net.bridge.bridge-nf-call-iptables=0',
    /^w2: .*bridge-nf-call-iptables/,
  ),
  fault(
    'one interface does not forward',
    'w2',
    'sysctl -w net.ipv4.conf.eth0.forwarding=0',
    /^w2: .*conf.eth0.forwarding/,
  ),
  fault('the bridge is down', 'w1', 'ip link set cni0 down', /^w1: The pods' bridge cni0 is down/),
  fault('the MTU has shrunk', 'w1', 'ip link set eth0 mtu 1280', /^w1: eth0 has the MTU 1280/),
  fault(
    'a route swallows pods',
    'w1',
    `peer=${PEER}; ip route add blackhole \${peer%/*}/25`,
    /^w1: The route "blackhole/,
  ),
  fault('a routing rule forbids pods', 'w2', `ip rule add to ${PODS} prohibit priority 50`, /^w2: The routing rule/),
  fault(
    "the pod network's service is stopped",
    'w1',
    'systemctl stop kubewright-bridge',
    /^w1: kubewright-bridge.service is not running/,
  ),
  fault(
    'the API proxy is stopped',
    'w2',
    'systemctl stop kubewright-api-proxy',
    /^w2: kubewright-api-proxy.service is not running/,
  ),
];

const smallDisk = (name: string, options: string, fill: string, cause: RegExp) =>
  fault(name, 'w1', `mount -t tmpfs -o ${options} none /var/log/pods\n${fill} || true`, cause, {
    byHand: 'mount -o remount,size=500m,nr_inodes=10000 /var/log/pods',
    tidy: 'umount -l /var/log/pods',
  });

export const DISK = [
  smallDisk(
    'the disk for logs is full',
    'size=8m',
    'cat /dev/zero >/var/log/pods/filler',
    /^w1: \/var\/log\/pods has 0 MB free/,
  ),
  smallDisk(
    'the disk for logs has no inodes',
    'size=500m,nr_inodes=30',
    'touch /var/log/pods/{1..40}',
    /^w1: .* no inodes/,
  ),
  fault(
    "the kubelet's folder is read-only",
    'w2',
    'mount --rbind /var/lib/kubelet /var/lib/kubelet; mount -o remount,bind,ro /var/lib/kubelet',
    /^w2: \/var\/lib\/kubelet .* read-only/,
  ),
  fault(
    'CNI plugins may not run',
    'w1',
    'mount --bind /opt/cni/bin /opt/cni/bin; mount -o remount,bind,noexec /opt/cni/bin',
    /^w1: .*noexec/,
    { tidy: 'umount /opt/cni/bin' },
  ),
];

export const CERTIFICATES = [
  fault(
    "the API server's certificate lacks names",
    'cp1',
    `cd ${PKI}; openssl req -new -key apiserver.key -subj /CN=kube-apiserver | openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 7 -days 365 -extfile <(echo subjectAltName=DNS:cp1,IP:127.0.0.1) -out apiserver.crt`,
    /^cp1: .*apiserver.crt is not valid for kubernetes/,
  ),
  fault(
    "the kubelet's certificate has expired",
    'cp1',
    `cd /var/lib/kubelet/pki; openssl pkey -in kubelet-client-current.pem -out old.key
    openssl req -new -key old.key -subj /O=system:nodes/CN=system:node:cp1 | openssl x509 -req -CA ${PKI}/ca.crt -CAkey ${PKI}/ca.key -set_serial 8 -days -1 | cat - old.key >old.pem
    rm old.key; ln -sf $PWD/old.pem kubelet-client-current.pem; systemctl restart kubelet`,
    /^cp1: .*kubelet-client-current.pem expired/,
  ),
  lost('w1', '/etc/kubernetes/kubelet.conf', 'systemctl restart kubelet'),
  lost('w2', '/var/lib/kubelet/pki/kubelet-client-current.pem', 'systemctl restart kubelet'),
  lost('w1', `${PKI}/ca.crt`),
  lost('cp1', `${PKI}/apiserver.crt`, 'pkill -9 -x kube-apiserver'),
  lost('cp1', `${PKI}/apiserver-kubelet-client.key`),
  lost('cp1', `${PKI}/etcd/peer.key`),
  lost('cp1', '/etc/kubernetes/scheduler.conf'),
  fault(
    'admin.conf is overwritten',
    'cp1',
    'echo nonsense >/etc/kubernetes/admin.conf',
    /^cp1: .*admin.conf is missing or damaged/,
  ),
];

const ALARM = `ask() { printf 'POST /v3/maintenance/%s HTTP/1.0\\r\\nContent-Length: %s\\r\\n\\r\\n%s' $1 \${#2} "$2" |
    openssl s_client -quiet -connect 127.0.0.1:2379 -cert ${PKI}/etcd/peer.crt -key ${PKI}/etcd/peer.key 2>/dev/null || true; }
  member=$(ask status {} | grep -oP '"member_id":"\\K\\d+')
  ask alarm '{"action":"ACTIVATE","alarm":"NOSPACE","memberID":"'$member'"}' | grep NOSPACE`;

export const CONTROL_PLANE = [
  fault(
    'an etcd member is added and never starts',
    'cp1',
    `peer=$(kubectl get node w2 -o jsonpath='{.status.addresses[0].address}')
    kubectl -n kube-system exec etcd-cp1 -- etcdctl --cacert ${PKI}/etcd/ca.crt --cert ${PKI}/etcd/server.crt --key ${PKI}/etcd/server.key member add cp2 --peer-urls=https://$peer:2380
    while kubectl get nodes --request-timeout 3s; do :; done`,
    /etcd has lost its quorum/,
  ),
  fault('etcd is out of space', 'cp1', ALARM, /etcd has raised its NOSPACE alarm/),
  fault('etcd is frozen', 'cp1', 'pkill -STOP -x etcd', /^cp1: etcd has been stopped by a signal/, {
    tidy: 'pkill -CONT -x etcd',
  }),
  fault(
    "etcd's manifest is gone",
    'cp1',
    `rm ${MANIFESTS}/etcd.yaml; while pgrep -x etcd; do sleep 0.2; done`,
    /etcd is not running: its manifest is missing/,
  ),
  fault(
    'the scheduler has a wrong flag',
    'cp1',
    `sed -i 's/--leader-elect=/--leader-erect=/' ${MANIFESTS}/kube-scheduler.yaml; while [ -n "$(ss -Hlt sport = :10259)" ]; do sleep 0.2; done`,
    /kube-scheduler is not running: its manifest was changed by hand/,
  ),
  fault(
    'a manifest has a copy beside it',
    'cp1',
    `cp ${MANIFESTS}/kube-scheduler.yaml{,.bak}`,
    /kube-scheduler.yaml.bak is a second manifest/,
  ),
];

export const RUNTIME = [
  fault(
    "another program has the kubelet's port",
    'w2',
    `systemctl stop kubelet; systemd-run -q --unit squatter systemd-socket-activate --accept -l 10250 true
    until [ -n "$(ss -Hlt sport = :10250)" ]; do sleep 0.2; done; systemctl start kubelet
    until [ "$(systemctl show -P NRestarts kubelet)" -ge 2 ]; do sleep 0.5; done`,
    /^w2: kubelet.service keeps stopping: Another program listens on port 10250/,
    { byHand: 'systemctl stop squatter' },
  ),
  fault(
    "containerd's socket is deleted",
    'w1',
    'rm /run/containerd/containerd.sock; systemctl restart kubelet',
    /^w1: containerd.service runs, but its socket .* has been deleted/,
  ),
  fault(
    "the CPU manager's checkpoint is damaged",
    'w1',
    'systemctl stop kubelet; truncate -s 20 /var/lib/kubelet/cpu_manager_state; systemctl start kubelet; until [ "$(systemctl show -P NRestarts kubelet)" -ge 2 ]; do sleep 0.5; done',
    /^w1: .*checkpoint \/var\/lib\/kubelet\/cpu_manager_state is damaged/,
  ),
  fault(
    'containerd pulls through a dead proxy',
    'w2',
    `mkdir -p ${RUNTIME_DROP_IN}; printf '[Service]\\nEnvironment=HTTP_PROXY=http://127.0.0.1:9 HTTPS_PROXY=http://127.0.0.1:9\\n' >${RUNTIME_DROP_IN}/proxy.conf
    systemctl daemon-reload
    ctr -n k8s.io images ls | grep "$(ctr -n k8s.io images ls | awk '/pause/ { print $3; exit }')" | cut -d ' ' -f 1 | xargs ctr -n k8s.io images rm --sync
    systemctl restart containerd`,
    /^w2: The proxy at 127.0.0.1:9 does not answer/,
    { byHand: `rm -r ${RUNTIME_DROP_IN}; systemctl daemon-reload; systemctl restart containerd` },
  ),
  fault('containerd is stopped', 'w1', 'systemctl stop containerd', /^w1: containerd.service.* not running/),
  fault('the kubelet is stopped', 'w2', 'systemctl disable --now kubelet', /^w2: kubelet.service is not running/),
  fault('containerd is frozen', 'w2', 'pkill -STOP -x containerd', /^w2: containerd has been stopped by a signal/, {
    tidy: 'pkill -CONT -x containerd',
  }),
  lost('w1', '/usr/local/bin/runc'),
  lost('w2', '/opt/cni/bin/bridge'),
  fault('runc may not run', 'w2', 'chmod -x /usr/local/bin/runc', /^w2: \/usr\/local\/bin\/runc is not executable/),
  fault(
    "containerd's configuration is broken",
    'w1',
    'echo "[[" >>/etc/containerd/config.toml; systemctl restart containerd || true',
    /^w1: containerd.service keeps stopping: .*(config.toml|TOML)/,
  ),
  fault(
    "the kubelet's configuration is broken",
    'w2',
    'echo "maxPods: many" >>/var/lib/kubelet/config.yaml; systemctl restart kubelet',
    /^w2: kubelet.service keeps stopping: .*maxPods/,
  ),
  fault(
    'the kubelet runs with older settings',
    'w1',
    'echo "maxPods: 5" >>/etc/kubewright/kubelet.conf.d/50-kubewright.conf',
    /^w1: .*50-kubewright.conf changed after kubelet.service started/,
  ),
];

const FLANNEL = '{"cniVersion":"0.3.1","name":"cbr0","plugins":[{"type":"flannel"}]}';
const DROP_IN = '/etc/systemd/system/kubelet.service.d';

export const LEFTOVERS = [
  fault(
    "Flannel's file is left",
    'w2',
    `mkdir -p /etc/cni/net.d; echo '${FLANNEL}' >/etc/cni/net.d/10-flannel.conflist`,
    /^w2: .*10-flannel.conflist comes before/,
  ),
  fault(
    "kubeadm's drop-in is left",
    'w2',
    `mkdir -p ${DROP_IN}; printf '[Service]\\nExecStart=\\nExecStart=/usr/bin/kubelet\\n' >${DROP_IN}/10-kubeadm.conf; systemctl daemon-reload`,
    /^w2: .*10-kubeadm.conf overrides/,
  ),
];

/** For a host that is about to be added. */
export const BEFORE_JOINING = [
  ...LEFTOVERS,
  fault('an old bridge is left', 'w2', 'ip link add cni0 type bridge', /^w2: The interface cni0 is left/),
  fault('an old route is left', 'w2', 'ip route add blackhole 10.244.7.0/24', /^w2: The route "blackhole 10.244.7.0/),
  rule('a baseline closes the port', 'w2', 'INPUT -p tcp --dport 10000:11000 -j REJECT', /^w2: .*drops TCP port 10250/),
  fault(
    'the folder for pods is tiny',
    'w2',
    'mkdir -p /var/lib/kubelet; mount -t tmpfs -o size=8m none /var/lib/kubelet',
    /^w2: \/var\/lib\/kubelet has 8 MB free/,
    {
      byHand: 'mount -o remount,size=2g /var/lib/kubelet',
    },
  ),
];
