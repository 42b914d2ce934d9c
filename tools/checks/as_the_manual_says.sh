# shellcheck shell=bash
# For checks that follow the manual from outside the checkout. Source it at the checkout's root.
checkout=$PWD

# blocks PAGE TEXT: the code blocks of a page of the manual that have a line with this text.
blocks() {
  awk -v text="$2" '/^```/ { if (inside && wanted) printf "%s", block; inside = !inside; block = ""; wanted = 0; next }
    inside { block = block $0 "\n"; wanted = wanted || index($0, text) }' "$checkout/docs/$1" | grep ''
}

# fill_in_git_url FILE FOLDER: makes the new FOLDER a repository of the tree, committed or not, and names it in FILE.
fill_in_git_url() {
  mkdir "$2" && tar --create -C "$checkout" --exclude='./bazel-*' --exclude='./.[a-z]*' . | tar --extract -C "$2" &&
    cp "$checkout/.bazelrc" "$2" && git -C "$2" init --quiet && git -C "$2" add --all &&
    git -C "$2" -c user.name=T -c user.email=t@example.com commit --quiet --no-gpg-sign -m tree &&
    sed -i "s|GIT_URL|file://$2|; s|COMMIT|$(git -C "$2" rev-parse HEAD)|" "$1"
}
