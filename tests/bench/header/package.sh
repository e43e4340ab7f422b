#!/usr/bin/env bash
# A project outside the checkout tunes, bakes, builds and checks its answers. Too slow for the tests.
#
#   package.sh deb BUILD    with the tune in the .deb that cpack makes of BUILD, unpacked
#   package.sh git          with the tune that FetchContent builds from this repository's HEAD
set -euo pipefail

root=$(realpath "$(dirname "$0")/../../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/docs/examples/consumer" "$work/project"

case ${1:-} in
deb)
    cpack --config "$(realpath "$2")/CPackConfig.cmake" -B "$work"
    dpkg-deb --field "$work"/tune_*.deb Package Version Depends
    dpkg-deb -x "$work"/tune_*.deb "$work/root"
    cmake -S "$work/project" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/root/usr"
    tune=$work/root/usr/bin/tune
    ;;
git)
    cmake -S "$work/project" -B "$work/build" -DTUNE_URL="file://$root" \
        -DTUNE_TAG="$(git -C "$root" rev-parse HEAD)"
    cmake --build "$work/build" --target tune -j "$(nproc)"
    tune=$work/build/_deps/tune-build/tune
    ;;
*) echo "usage: package.sh deb BUILD | git" >&2 && exit 2 ;;
esac

cd "$work/project"
"$tune" --target cpu knn --shape n=4096,dim=16,queries=64,k=4,metric=l2 --evals 4 --db kernels.db
cmake --build "$work/build" --target classify
"$work/build/classify"
