#!/usr/bin/env bash
# Usage: install_test.sh BUILD_DIR EXAMPLES_DIR [CMAKE_OPTION...]
set -euo pipefail
build=$1 examples=$2
shift 2
data=/usr/share/datasets/fashion-mnist
if [[ ! -d $data ]]; then
  echo "skipped: it needs Debian's dataset-fashion-mnist"
  [[ -n ${CI:-} ]] && exit 1 || exit 77
fi

scratch=$(mktemp -d)
export STOKER_SOCKET=$scratch/socket STOKER_CACHE_DIR=$scratch/cache
unset STOKER_DAEMON
trap '"$scratch/prefix/bin/stoker" stop --force; rm -rf "$scratch"' EXIT

cmake --install "$build" --prefix "$scratch/prefix" >/dev/null
# The example of docs/guides/cpp.md is built beside the others.
cp -r "$examples" "$scratch/sources"
manual_block() { awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' "$examples/../guides/cpp.md"; }
manual_block cpp >"$scratch/sources/manual.cpp"
printf 'add_executable(manual manual.cpp)\ntarget_link_libraries(manual stoker::client)\n' >>"$scratch/sources/CMakeLists.txt"
cmake -S "$scratch/sources" -B "$scratch/examples" -DCMAKE_PREFIX_PATH="$scratch/prefix" -DCMAKE_BUILD_TYPE=Release "$@"
cmake --build "$scratch/examples"

for file in man/man1/stoker{,d}.1 bash-completion/completions/stoker zsh/site-functions/_stoker \
  fish/vendor_completions.d/stoker.fish; do
  grep -q help "$scratch/prefix/share/$file"
done

if ldd "$scratch/examples/train_fashion" | grep -E 'libjpeg|libpng|libwebp|libhwy|libspdlog'; then
  echo "the client links a library that only the daemon should"
  exit 1
fi

if nm -DC --defined-only "$scratch"/prefix/lib*/libstoker.so | grep -E ' (boost|std|nlohmann|stoker::(client|common|proto))::[^ ]*$'; then
  echo "the library exports more than its interface"
  exit 1
fi

# No daemon runs, so the library has to find the stokerd that was installed with it.
"$scratch/examples/train_fashion" "$data" 1 | tee "$scratch/output"
grep -qE 'test accuracy (7[5-9]|8[0-9])\.' "$scratch/output"

# The manual's example data has 96 training images.
mkdir -p "$scratch/data/train/drawings"
for number in {1..96}; do cp "$examples/../peek.png" "$scratch/data/train/drawings/$number.png"; done
(cd "$scratch" && examples/manual) | diff <(manual_block output) -

# The example plug-in reads five black records.
head -c $((5 * 3073)) /dev/zero >"$scratch/cifar.bin"
cat >"$scratch/cifar.json" <<EOF
{"source": {"kind": "plugin", "library": "examples/libcifar.so", "options": {"path": "cifar.bin"}},
 "ops": {"image": [{"op": "plugin", "library": "examples/libcifar.so", "options": {"p": 0.2}}]}, "batch_size": 5}
EOF
(cd "$scratch" && prefix/bin/stoker peek cifar.json) | tee "$scratch/output"
grep -qF '(5, 32, 32, 3)' "$scratch/output"
