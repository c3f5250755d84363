# The compiler launcher of fatkernel_embed_ptx. It is given `nvcc ... -ptx SOURCE -o OUTPUT`, and
# writes to OUTPUT a name and a text for each virtual architecture, each ended by a zero byte.
# `-ptx` takes only one architecture, so this builds them all and keeps nvcc's intermediate files.
set -eu

previous=
for word; do
  shift
  case $previous in
    -ptx) source=$word ;;
    -o) output=$word ;;
  esac
  previous=$word
  if [ "$word" = -ptx ]; then word=-fatbin; fi
  set -- "$@" "$word"
done

kept=$output.kept
rm -rf "$kept"
mkdir "$kept"
trap 'rm -rf "$kept" "$output.part"' EXIT

# The target's own compile shows the warnings.
if ! messages=$("$@" --keep --keep-dir "$kept" 2>&1); then
  printf '%s\n' "$messages" >&2
  exit 1
fi
rm "$output"

# What ptxas is told is not in the PTX, and may change results.
steps=$("$@" --dryrun 2>&1)
options=$(printf '%s\n' "$steps" | sed -n 's/^#\$ fatbinary .* --cmdline="\([^"]*\)".*/\1/p')
case $steps in *kind=nvvm*) options="$options -dlto" ;; esac

for ptx in "$kept"/*.ptx; do
  if [ -f "$ptx" ]; then
    printf '%s (PTX)\0/* ptxasOptions = %s */' "$source" "$options"
    tr -d '\0' <"$ptx"
    printf '\0'
  fi
done >"$output.part"
mv "$output.part" "$output"
