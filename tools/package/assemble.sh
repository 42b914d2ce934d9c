#!/usr/bin/env bash
# Lays the package out as an install prefix, with every library that it needs, and archives it.
# Usage: assemble.sh ARCHIVE BUILD_ENVIRONMENT ONEDNN_FOLDER CUDNN_FRONTEND_FOLDER VERSION [--into FOLDER PATH_START FILE...]...
# shellcheck disable=SC2016  # $ORIGIN is for the loader.
set -euo pipefail

archive=$1 environment=$2 onednn=${3%/lib} cudnn_frontend=$4 version=$5
shift 5
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
private=$root/lib/gauntlet
licences=$root/share/licenses/gauntlet
# Compiled into the binaries, so that no library shows them.
header_only=(include/CLI/CLI.hpp include/httplib.h include/nlohmann/json.hpp targets/x86_64-linux/include/nvtx3/nvToolsExt.h)

# By a path in the checkout, the same file or folder in the package.
declare -A shipped

copy_own_files() {
  local folder start path place
  while (($#)); do
    if [[ $1 == --into ]]; then
      folder=$2 start=$3
      shift 2
    else
      path=${1#bazel-out/*/bin/}
      place=$folder/${path#"$start"/}
      install -D -m 644 "$1" "$root/$place"
      shipped[$path]=$place
      while [[ $path == "$start"/* ]]; do
        path=${path%/*} place=${place%/*}
        shipped[$path]=$place
      done
    fi
    shift
  done
  chmod 755 "$root/bin/gauntlet" "$root/lib/libgauntlet.so"
  sed -i "s/@VERSION@/$version/" "$root"/lib/cmake/gauntlet/*
  cp -RL "$environment"/include/{absl,prometheus} "$root/include/gauntlet"
}

# The pages link to the checkout. Such a link now leads to the package's copy, or else becomes text
# that names the file.
relink_manual() {
  local manual=$root/share/doc/gauntlet page link path target
  for page in "$manual"/*.md "$manual"/docs/*.md; do
    while read -r link; do
      [[ ! -e ${page%/*}/$link ]] || continue
      path=$(realpath --canonicalize-missing --relative-to="$manual" "${page%/*}/$link")
      if [[ -v shipped[$path] ]]; then
        target=$(realpath --relative-to="${page%/*}" "$root/${shipped[$path]}")
        sed -Ei "s|\]\($link([#)])|]($target\1|g" "$page"
      else
        sed -Ei -e "s|\[\`?$path\`?\]\($link\)|\`$path\` (in the source)|g" \
          -e "s|\[([^][]*)\]\($link(#[^)]*)?\)|\1 (in the source: \`$path\`)|g" "$page"
      fi
    done < <(grep -oP '\]\(\K[\w./-]+(?=[#)])' "$page" | sort -u)
  done
}

# Lists, once each, the environments' libraries that these files load. NVIDIA's are not among them,
# since they are opened at run time. All of Abseil is, so that users of its headers can link.
needed_libraries() {
  local abseil
  mapfile -t abseil < <(find "$environment/lib" -name 'libabsl_*.so.*' ! -name '*mock*' ! -name '*test*' ! -name '*matchers*')
  {
    printf '%s\n' "${abseil[@]}"
    ldd "$@" "${abseil[@]}" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | grep -F -e "$environment/" -e "$onednn/"
  } | awk -F / '!seen[$NF]++'
}

relocate() {
  "$environment/bin/x86_64-conda-linux-gnu-strip" --strip-unneeded "$1"
  # RPATH, unlike RUNPATH, comes before a user's LD_LIBRARY_PATH and its other versions.
  "$environment/bin/patchelf" --force-rpath --set-rpath "$2" "$1"
}

# For each package that owns one of these files of the environments.
copy_licences() {
  local record package texts
  mkdir -p "$licences"
  cp "$root/share/doc/gauntlet/LICENSE" "$licences"
  printf '"%s"\n' "$@" | grep -lF -f /dev/stdin "$environment"/conda-meta/*.json "$onednn"/conda-meta/onednn-*.json | while read -r record; do
    package=$(basename "$record" .json)
    echo "${package%-*}: $(sed -n 's/^ *"license": "\(.*\)",\?$/\1/p' "$record")"
    texts=${record%/conda-meta/*}/licences/$package
    [[ ! -d $texts ]] || cp -R "$texts" "$licences/${package%-*}"
  done >"$licences/THIRD_PARTY.txt"
  record=$(echo "$cudnn_frontend"/nvidia_cudnn_frontend-*.dist-info)
  echo "$(basename "$record" .dist-info): $(sed -n 's/^License: //p' "$record/METADATA")" >>"$licences/THIRD_PARTY.txt"
  cp -R "$record/licenses" "$licences/cudnn-frontend"
  cp -RL "$environment/share/licenses/gcc-libs" "$licences/gcc-runtime"
}

write_completions() {
  local shell path
  for shell in bash:bash-completion/completions/gauntlet zsh:zsh/site-functions/_gauntlet \
    fish:fish/vendor_completions.d/gauntlet.fish; do
    path=$root/share/${shell#*:}
    mkdir -p "$(dirname "$path")"
    "$root/bin/gauntlet" completions "${shell%%:*}" >"$path"
  done
}

copy_own_files "$@"
relink_manual
mapfile -t libraries < <(needed_libraries "$root/bin/gauntlet" "$root/lib/libgauntlet.so")
for library in "${libraries[@]}"; do
  install -D -m 755 "$library" "$private/${library##*/}"
  relocate "$private/${library##*/}" '$ORIGIN'
done
relocate "$root/bin/gauntlet" '$ORIGIN/../lib/gauntlet'
relocate "$root/lib/libgauntlet.so" '$ORIGIN/gauntlet'
names=("${libraries[@]##*/}")
copy_licences "${names[@]/#/lib/}" "${header_only[@]}"
write_completions
tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime=2020-01-01T00:00Z \
  --directory "$root" bin include lib share | gzip --no-name >"$archive"
