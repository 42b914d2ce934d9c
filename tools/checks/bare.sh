# shellcheck shell=bash disable=SC2016,SC2154  # The caller sets $checkout, $environment and $home.
# Runs a script in an empty environment. Where mount namespaces are allowed, it also sees neither
# the checkout, nor the toolchain, nor a CUDA toolkit.
bare() {
  local hide=()
  if unshare --map-root-user --mount true 2>/dev/null; then
    hide=(unshare --map-root-user --mount bash -ec
      'for folder in "$1" "$2" /usr/local/cuda* /opt/cuda*; do
         [[ ! -d $folder ]] || mount -t tmpfs none "$folder"
       done
       exec "${@:3}"' - "$checkout" "$environment")
  fi
  (cd "$home" && "${hide[@]}" env -i HOME="$home" PATH="$home/links:/usr/bin:/bin" bash -exo pipefail -c "$1")
}
