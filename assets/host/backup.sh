# Writes a backup of the cluster, in the form of `kubewright etcd backup`, and then deletes this host's oldest ones.
set -euo pipefail
shopt -s nullglob
umask 077
export LC_ALL=C
here=/etc/kubewright/backup records=/var/lib/kubewright
. $here/settings.env # DIRECTORY, KEEP, NAME

# Beside the records, so that no plain copy of anything lies in DIRECTORY.
work=$records/backup-work
rm -rf $work && mkdir $work
exec 3>&2 2>$work/errors
finish() {
  local status=$?
  cat $work/errors >&3
  if [ $status = 0 ]; then rm -f $records/backup-error; else { echo "status $status" && tail -n 1 $work/errors; } >$records/backup-error; fi
  rm -rf $work "$DIRECTORY/.$NAME.part"
}
trap finish EXIT
fail() { echo "$1" >&2 && exit 1; }

! grep -qs '"phase": "replacing"' $records/restore.json || fail 'a restore is unfinished'

# The way to etcd is the API server's.
flag() { sed -n "s/^ *- --etcd-$1=//p" $records/manifests/kube-apiserver.yaml; }
etcdctl() { $here/etcdctl --cacert="$(flag cafile)" --cert="$(flag certfile)" --key="$(flag keyfile)" --endpoints="$@" >&2; }
time=$(date -u +%Y-%m-%dT%H:%M:%SZ)
for endpoint in $(flag servers | tr , ' '); do
  # A member without a quorum would give old data, which must not push good backups out.
  etcdctl "$endpoint" endpoint health && etcdctl "$endpoint" snapshot save $work/snapshot.db && break
done
[ -f $work/snapshot.db ] || fail 'no etcd member with a quorum gave a snapshot'
[ "$(head -c -32 $work/snapshot.db | sha256sum | cut -c -64)" = "$(tail -c 32 $work/snapshot.db | od -An -vtx1 | tr -d ' \n')" ] ||
  fail 'the snapshot does not match its checksum'

printf '{"format": 1, "time": "%s", "host": %s, "controlPlane": %s}\n' "$time" "$(<$records/host.json)" "$(<$records/control-plane.json)" >$work/backup.json
keys=()
for path in etc/kubernetes/pki/{{ca,front-proxy-ca,etcd/ca}.{crt,key},sa.{key,pub}} etc/kubewright/{etcd/ca.{crt,key},apiserver/encryption.json}; do
  [ ! -f "/$path" ] || keys+=("$path")
done
tar c --format=gnu --dereference --hard-dereference -f $work/archive -C $work backup.json -C / "${keys[@]}" -C $work snapshot.db
rm $work/snapshot.db
checksum=$(sha256sum <$work/archive | cut -c -64)
echo "$checksum" >>$work/archive

mkdir -p "$DIRECTORY"
# A host that leaves hands over its backups from every folder that it has used.
last=$(cut -d ' ' -f 2- $records/last-backup 2>/dev/null || true)
for folder in "$DIRECTORY" ${last:+"${last%/*}"}; do
  grep -qsFx -- "$folder" $records/backup-folders || echo "$folder" >>$records/backup-folders
done
part=$DIRECTORY/.$NAME.part target=$DIRECTORY/$NAME-${time//[-:]/}.backup
rm -f "$part"
if [ -f $here/password ]; then
  openssl enc -aes-256-cbc -pbkdf2 -iter 600000 -md sha256 -pass file:$here/password -in $work/archive -out "$part"
else
  cp $work/archive "$part"
fi
sync -d "$part"
mv -fT "$part" "$target"
echo "$time $target" >$records/last-backup

own=("$DIRECTORY/$NAME"-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T[0-9][0-9][0-9][0-9][0-9][0-9]Z.backup)
for ((index = 0; index < ${#own[@]} - KEEP; index++)); do [ "${own[index]}" = "$target" ] || rm -f -- "${own[index]}"; done
