#!/usr/bin/env bash
# Builds the source of Debian 12's PostgreSQL into FOLDER/master, and once more for each edit in
# lab/builds/edits. It needs no root, and leaves apt's own lists as they are.
set -euo pipefail
edits=$(realpath "$(dirname "$0")/../lab/builds/edits")
mkdir -p "${1:?usage: edited_builds.sh FOLDER}/source/lists/partial"
folder=$(realpath "$1")
cd "$folder/source"

# shellcheck disable=SC2016 # apt expands it.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
echo "deb-src ${mirror:?run apt-get update on a Debian system first} bookworm main" >sources.list
apt=(apt-get -qq -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=-
    -o Dir::State::lists="$PWD/lists" -o Dir::Cache="$PWD")
"${apt[@]}" update
"${apt[@]}" source --download-only postgresql-15
rm -rf tree && mkdir tree
tar -xf postgresql-15_*.orig.tar.bz2 -C tree --strip-components 1
cd tree

# PostgreSQL makes its generated headers only in the outermost make.
unset MAKELEVEL MAKEFLAGS MFLAGS
install_as() {
    make --silent --jobs "${JOBS:-$(nproc)}"
    make --silent install
    rm -rf "${folder:?}/$1" && cp -a "$folder/source/installed" "$folder/$1"
}
./configure --quiet --prefix "$folder/source/installed" --enable-depend --without-readline --without-zlib
install_as master
# The edit of a header comes last, because nearly everything is compiled again for it.
for edit in no-group-clog no-snapshot-reuse 64-lock-partitions; do
    patch --silent --strip 1 <"$edits/$edit.patch"
    install_as "$edit"
    patch --silent --strip 1 --reverse <"$edits/$edit.patch"
done
