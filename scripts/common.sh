# Sourced by the other scripts.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/build/release/bin

# Lets builds in other folders and clones reuse what one has compiled.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CXX=${CXX:-c++}

# Usage: build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  cmake -S "$root" --preset "$preset" ${CI:+-DSTOKER_WERROR=ON} --log-level=WARNING >/dev/null
  cmake --build "$root/build/$preset" ${1:+--target "$@"}
}

python=$root/build/python/bin/python

# Installs this checkout's package for $python. micromamba, where there is one, brings CPU builds of the
# frameworks. PyPI's take gigabytes, so without it they are left for you to pip install.
install_python_package() {
  # A wheel's own copy of a C++ library clashes with conda's, so these come from where the frameworks do.
  local tools=(datasets pandas pillow protobuf pyarrow scikit-learn tifffile)
  if [[ $(cat "$root/build/python/ready" 2>/dev/null) != "${tools[*]}" ]]; then
    rm -rf "$root/build/python"
    if command -v micromamba >/dev/null; then
      micromamba create --yes --quiet --prefix "$root/build/python" --channel conda-forge \
        python=3.11 pip 'pytorch=*=cpu*' 'torchvision=*=cpu*' jax 'jaxlib=*=cpu*' "${tools[@]}"
    else
      python3 -m venv "$root/build/python"
    fi
    echo "${tools[*]}" >"$root/build/python/ready"
  fi
  export PIP_ROOT_USER_ACTION=ignore
  "$python" -m pip install --quiet nanobind scikit-build-core pytest pytest-xdist soundfile tfrecord webdataset \
    "${tools[@]}"
  # The package is built against the system's libraries, not against those of a conda environment.
  "$python" -m pip install --quiet --no-build-isolation "$root" --config-settings=build-dir=build/wheel \
    --config-settings=cmake.define.CMAKE_IGNORE_PREFIX_PATH="$root/build/python" \
    ${CI:+--config-settings=cmake.define.STOKER_WERROR=ON}
}

# What only the slow tests need. PyPI's torch would come with these, so they are left out where there is none.
install_trainers() {
  "$python" -c 'import importlib.util; exit(not importlib.util.find_spec("torch"))' || return 0
  "$python" -m pip install --quiet accelerate datasets lightning 'ray[train]' transformers
}

# The S3 server of a slow test. Without micromamba, that test is skipped.
install_seaweedfs() {
  [[ ! -x $root/build/seaweedfs/bin/weed ]] && command -v micromamba >/dev/null || return 0
  micromamba create --yes --quiet --prefix "$root/build/seaweedfs" --channel conda-forge seaweedfs
}

# The network that tests/python/test_pretrained.py runs on real photos. Without it, that test is skipped.
fetch_weights() {
  [[ -n ${STOKER_TEST_DATA:-} && ! -f $root/build/resnet18/model.safetensors ]] || return 0
  "$python" -c 'import huggingface_hub, sys; huggingface_hub.hf_hub_download(*sys.argv[1:3], local_dir=sys.argv[3])' \
    timm/resnet18.a1_in1k model.safetensors "$root/build/resnet18" || echo "The weights could not be fetched" >&2
}

# Gives the script a scratch folder, and a daemon and cache of its own, all gone when it ends.
use_private_daemon() {
  scratch=$(mktemp -d)
  export STOKER_SOCKET=$scratch/socket STOKER_CACHE_DIR=$scratch/cache
  trap '"$bin/stoker" stop --force >/dev/null; rm -rf "$scratch"' EXIT
}
