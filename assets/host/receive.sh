# Receives programs from standard input, one after the other. Given: PATHS and SIZES (arrays).
# An empty file named by size and time marks each as whole. If the input is cut off, the whole ones are kept.
block=1048576
parts=()
for index in "${!PATHS[@]}"; do
  directory=${PATHS[index]%/*} name=${PATHS[index]##*/} size=${SIZES[index]}
  [ -d "$directory" ] || mkdir -p "$directory"
  rm -f "$directory/.$name".*
  parts+=("$directory/.$name.part")
  # dd reads no further than it is told.
  {
    [ "$size" -lt $block ] || dd bs=$block count=$((size / block)) iflag=fullblock status=none
    [ $((size % block)) = 0 ] || dd bs=$((size % block)) count=1 iflag=fullblock status=none
  } >"${parts[index]}"
done

mapfile -t stamps < <(stat -c %s.%Y "${parts[@]}")
whole=0
while [ $whole -lt ${#parts[@]} ] && [ "${stamps[whole]%.*}" = "${SIZES[whole]}" ]; do whole=$((whole + 1)); done
chmod 755 "${parts[@]}"
sync -d "${parts[@]}"
for ((index = 0; index < whole; index++)); do
  mv -fT "${parts[index]}" "${PATHS[index]}"
  : >"${parts[index]%part}${stamps[index]}"
done
if [ $whole -lt ${#parts[@]} ]; then
  rm "${parts[@]:whole}"
  echo 'the transfer ended early: unexpected EOF' >&2
  exit 1
fi
