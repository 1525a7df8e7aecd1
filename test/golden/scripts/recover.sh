#!/bin/bash

# cp1/api-proxy
(
kw_begin api-proxy
kw_unit kubewright-api-proxy.service
kw_file /etc/kubewright/haproxy.cfg 644 720de8abfd94
kw_load 
kw_systemctl reload-or-restart kubewright-api-proxy.service
kw_restarted api-proxy
kw_commit api-proxy
)

# cp1/stop-api
(
printf %s e509133baf8c | base64 -d | kw_write /var/lib/kubewright/restore.json 600
kw_stop_pods kube-apiserver kube-controller-manager kube-scheduler
)

# cp1/copy-data
(
printf %s e509133baf8c | base64 -d | kw_write /var/lib/kubewright/restore.json 600
GENERATION=1798761600 ETCDUTL=/opt/kubewright/etcd-3.5.32/etcdutl
# Replaces the data of this host's etcd member. Given: GENERATION (tells this restore from all others), ETCDUTL.
# Each function may run again after a crash.
data=/var/lib/etcd
snapshot=$records/restore-$GENERATION.db
# Inside the data directory, which may be a file system of its own, so that the swap is a rename.
built=$data/kubewright-restored-$GENERATION

kw_swapped() { [ "$(cat $records/etcd-generation 2>/dev/null)" = "$GENERATION" ]; }
kw_built() { kw_swapped || [ -d $built ]; }
kw_dedicated() { [ -f $records/components/etcd ]; }

kw_stop_etcd() { if kw_dedicated; then systemctl stop kubewright-etcd.service; else kw_stop_pods etcd; fi; }

# Waits only until it listens: it cannot be healthy before the others have started.
kw_start_etcd() {
  if kw_dedicated; then
    kw_systemctl start kubewright-etcd.service
    listens() { kw_keeps_failing kubewright-etcd.service && kw_unit_failed kubewright-etcd.service; [ -n "$(kw_pid_of etcd)" ]; }
    kw_await listens || kw_unit_failed kubewright-etcd.service
  else
    kw_systemctl start containerd.service
    kw_replace etcd
    # A new kubelet has forgotten how long it was to wait with pods that kept failing.
    [ -n "$(kw_pid_of etcd)" ] || kw_systemctl restart kubelet.service
    kw_await_pod etcd
  fi
}

# Takes the revision to reach, then flags for etcdutl. Clients that hold an older revision must list again.
kw_build_member() {
  local revision bump
  rm -rf $data/kubewright-restored-*
  [ -d $data ] || install -d -m 700 $data
  revision=$("$ETCDUTL" snapshot status $snapshot -w json | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
  bump=$(($1 - revision))
  [ $bump -ge 1000000 ] || bump=1000000
  "$ETCDUTL" snapshot restore $snapshot --data-dir $built.part --bump-revision $bump --mark-compacted \
    --initial-cluster-token "kubewright-$GENERATION" "${@:2}"
  sync -f $built.part
  mv -T $built.part $built
}

# Listed in the baseline, the old data outlives a join and a reset.
kw_swap_member() {
  local aside
  if ! kw_swapped; then
    if [ -d $built/member ] && [ -d $data/member ]; then
      aside=$data/before-restore-$GENERATION
      echo $aside >>$records/baseline
      install -d -m 700 $aside
      mv -T $data/member $aside/member
      echo "notice its earlier etcd data is kept in $aside"
    fi
    [ ! -d $built/member ] || mv -T $built/member $data/member
    [ -d $data/member ]
    touch $records/owns-etcd-data
    sync -f $data
    echo "$GENERATION" | kw_write $records/etcd-generation 600
  fi
  rm -rf $built
}
kw_stop_etcd
[ -f $snapshot ] || kw_write $snapshot 600 <$data/member/snap/db
)

# cp1/unpack
(
GENERATION=1798761600 ETCDUTL=/opt/kubewright/etcd-3.5.32/etcdutl
# Replaces the data of this host's etcd member. Given: GENERATION (tells this restore from all others), ETCDUTL.
# Each function may run again after a crash.
data=/var/lib/etcd
snapshot=$records/restore-$GENERATION.db
# Inside the data directory, which may be a file system of its own, so that the swap is a rename.
built=$data/kubewright-restored-$GENERATION

kw_swapped() { [ "$(cat $records/etcd-generation 2>/dev/null)" = "$GENERATION" ]; }
kw_built() { kw_swapped || [ -d $built ]; }
kw_dedicated() { [ -f $records/components/etcd ]; }

kw_stop_etcd() { if kw_dedicated; then systemctl stop kubewright-etcd.service; else kw_stop_pods etcd; fi; }

# Waits only until it listens: it cannot be healthy before the others have started.
kw_start_etcd() {
  if kw_dedicated; then
    kw_systemctl start kubewright-etcd.service
    listens() { kw_keeps_failing kubewright-etcd.service && kw_unit_failed kubewright-etcd.service; [ -n "$(kw_pid_of etcd)" ]; }
    kw_await listens || kw_unit_failed kubewright-etcd.service
  else
    kw_systemctl start containerd.service
    kw_replace etcd
    # A new kubelet has forgotten how long it was to wait with pods that kept failing.
    [ -n "$(kw_pid_of etcd)" ] || kw_systemctl restart kubelet.service
    kw_await_pod etcd
  fi
}

# Takes the revision to reach, then flags for etcdutl. Clients that hold an older revision must list again.
kw_build_member() {
  local revision bump
  rm -rf $data/kubewright-restored-*
  [ -d $data ] || install -d -m 700 $data
  revision=$("$ETCDUTL" snapshot status $snapshot -w json | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
  bump=$(($1 - revision))
  [ $bump -ge 1000000 ] || bump=1000000
  "$ETCDUTL" snapshot restore $snapshot --data-dir $built.part --bump-revision $bump --mark-compacted \
    --initial-cluster-token "kubewright-$GENERATION" "${@:2}"
  sync -f $built.part
  mv -T $built.part $built
}

# Listed in the baseline, the old data outlives a join and a reset.
kw_swap_member() {
  local aside
  if ! kw_swapped; then
    if [ -d $built/member ] && [ -d $data/member ]; then
      aside=$data/before-restore-$GENERATION
      echo $aside >>$records/baseline
      install -d -m 700 $aside
      mv -T $data/member $aside/member
      echo "notice its earlier etcd data is kept in $aside"
    fi
    [ ! -d $built/member ] || mv -T $built/member $data/member
    [ -d $data/member ]
    touch $records/owns-etcd-data
    sync -f $data
    echo "$GENERATION" | kw_write $records/etcd-generation 600
  fi
  rm -rf $built
}
kw_built || echo missing
)

# cp1/swap-data
(
printf %s e509133baf8c | base64 -d | kw_write /var/lib/kubewright/restore.json 600
GENERATION=1798761600 ETCDUTL=/opt/kubewright/etcd-3.5.32/etcdutl
# Replaces the data of this host's etcd member. Given: GENERATION (tells this restore from all others), ETCDUTL.
# Each function may run again after a crash.
data=/var/lib/etcd
snapshot=$records/restore-$GENERATION.db
# Inside the data directory, which may be a file system of its own, so that the swap is a rename.
built=$data/kubewright-restored-$GENERATION

kw_swapped() { [ "$(cat $records/etcd-generation 2>/dev/null)" = "$GENERATION" ]; }
kw_built() { kw_swapped || [ -d $built ]; }
kw_dedicated() { [ -f $records/components/etcd ]; }

kw_stop_etcd() { if kw_dedicated; then systemctl stop kubewright-etcd.service; else kw_stop_pods etcd; fi; }

# Waits only until it listens: it cannot be healthy before the others have started.
kw_start_etcd() {
  if kw_dedicated; then
    kw_systemctl start kubewright-etcd.service
    listens() { kw_keeps_failing kubewright-etcd.service && kw_unit_failed kubewright-etcd.service; [ -n "$(kw_pid_of etcd)" ]; }
    kw_await listens || kw_unit_failed kubewright-etcd.service
  else
    kw_systemctl start containerd.service
    kw_replace etcd
    # A new kubelet has forgotten how long it was to wait with pods that kept failing.
    [ -n "$(kw_pid_of etcd)" ] || kw_systemctl restart kubelet.service
    kw_await_pod etcd
  fi
}

# Takes the revision to reach, then flags for etcdutl. Clients that hold an older revision must list again.
kw_build_member() {
  local revision bump
  rm -rf $data/kubewright-restored-*
  [ -d $data ] || install -d -m 700 $data
  revision=$("$ETCDUTL" snapshot status $snapshot -w json | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
  bump=$(($1 - revision))
  [ $bump -ge 1000000 ] || bump=1000000
  "$ETCDUTL" snapshot restore $snapshot --data-dir $built.part --bump-revision $bump --mark-compacted \
    --initial-cluster-token "kubewright-$GENERATION" "${@:2}"
  sync -f $built.part
  mv -T $built.part $built
}

# Listed in the baseline, the old data outlives a join and a reset.
kw_swap_member() {
  local aside
  if ! kw_swapped; then
    if [ -d $built/member ] && [ -d $data/member ]; then
      aside=$data/before-restore-$GENERATION
      echo $aside >>$records/baseline
      install -d -m 700 $aside
      mv -T $data/member $aside/member
      echo "notice its earlier etcd data is kept in $aside"
    fi
    [ ! -d $built/member ] || mv -T $built/member $data/member
    [ -d $data/member ]
    touch $records/owns-etcd-data
    sync -f $data
    echo "$GENERATION" | kw_write $records/etcd-generation 600
  fi
  rm -rf $built
}
kw_stop_etcd
kw_swap_member
)

# cp1/start-etcd
(
# Replaces the data of this host's etcd member. Given: GENERATION (tells this restore from all others), ETCDUTL.
# Each function may run again after a crash.
data=/var/lib/etcd
snapshot=$records/restore-$GENERATION.db
# Inside the data directory, which may be a file system of its own, so that the swap is a rename.
built=$data/kubewright-restored-$GENERATION

kw_swapped() { [ "$(cat $records/etcd-generation 2>/dev/null)" = "$GENERATION" ]; }
kw_built() { kw_swapped || [ -d $built ]; }
kw_dedicated() { [ -f $records/components/etcd ]; }

kw_stop_etcd() { if kw_dedicated; then systemctl stop kubewright-etcd.service; else kw_stop_pods etcd; fi; }

# Waits only until it listens: it cannot be healthy before the others have started.
kw_start_etcd() {
  if kw_dedicated; then
    kw_systemctl start kubewright-etcd.service
    listens() { kw_keeps_failing kubewright-etcd.service && kw_unit_failed kubewright-etcd.service; [ -n "$(kw_pid_of etcd)" ]; }
    kw_await listens || kw_unit_failed kubewright-etcd.service
  else
    kw_systemctl start containerd.service
    kw_replace etcd
    # A new kubelet has forgotten how long it was to wait with pods that kept failing.
    [ -n "$(kw_pid_of etcd)" ] || kw_systemctl restart kubelet.service
    kw_await_pod etcd
  fi
}

# Takes the revision to reach, then flags for etcdutl. Clients that hold an older revision must list again.
kw_build_member() {
  local revision bump
  rm -rf $data/kubewright-restored-*
  [ -d $data ] || install -d -m 700 $data
  revision=$("$ETCDUTL" snapshot status $snapshot -w json | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
  bump=$(($1 - revision))
  [ $bump -ge 1000000 ] || bump=1000000
  "$ETCDUTL" snapshot restore $snapshot --data-dir $built.part --bump-revision $bump --mark-compacted \
    --initial-cluster-token "kubewright-$GENERATION" "${@:2}"
  sync -f $built.part
  mv -T $built.part $built
}

# Listed in the baseline, the old data outlives a join and a reset.
kw_swap_member() {
  local aside
  if ! kw_swapped; then
    if [ -d $built/member ] && [ -d $data/member ]; then
      aside=$data/before-restore-$GENERATION
      echo $aside >>$records/baseline
      install -d -m 700 $aside
      mv -T $data/member $aside/member
      echo "notice its earlier etcd data is kept in $aside"
    fi
    [ ! -d $built/member ] || mv -T $built/member $data/member
    [ -d $data/member ]
    touch $records/owns-etcd-data
    sync -f $data
    echo "$GENERATION" | kw_write $records/etcd-generation 600
  fi
  rm -rf $built
}
kw_start_etcd
)

# cp1/start-api
(
kw_begin control-plane
kw_sync_static_pods
kw_restarted control-plane
)

# cp1/start-api
(
for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do kw_await_pod "$pod"; done
)

# cp1/resync
(
systemctl stop kubelet.service
    trap 'systemctl start kubelet.service' EXIT
    
    echo "stopped $(date +%s%3N)"
    kw_systemctl start kubelet.service
    kw_await_kubelet
)

# end-restore
(
rm -f /var/lib/kubewright/restore-*.db /var/lib/kubewright/restore.json
)
