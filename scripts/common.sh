# The other scripts source this file.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/build/release/bin

# These settings let builds in other folders and clones share the compiler's cache.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CXX=${CXX:-c++}

# Usage: build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  cmake -S "$root" --preset "$preset" ${CI:+-DSTOKER_WERROR=ON} --log-level=WARNING >/dev/null
  cmake --build "$root/build/$preset" ${1:+--target "$@"}
}

# Usage: install_system_packages --build|--test
# Without apt, the user has to install the packages, and CMake names any that is missing.
install_system_packages() {
  ! command -v apt-get >/dev/null || "$root/scripts/setup" "$1"
}

python=$root/build/python/bin/python
export PIP_ROOT_USER_ACTION=ignore

# Usage: make_environment NAME CONDA_PACKAGES PIP_PACKAGES
# Points $python at build/NAME, and makes that environment unless it was made from the same lists. micromamba,
# where there is one, installs the first list. Otherwise pip installs the second, in which torch takes 6 GB
# with its CUDA libraries. An empty first list always means pip.
make_environment() {
  local prefix=$root/build/$1 packages
  python=$prefix/bin/python
  [[ $(cat "$prefix/ready" 2>/dev/null) != "$2 | $3" ]] || return 0
  rm -rf "$prefix"
  if [[ -n $2 ]] && command -v micromamba >/dev/null; then
    read -ra packages <<<"$2"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge pip "${packages[@]}"
  else
    read -ra packages <<<"$3"
    echo "Installing $3 with pip, in $prefix" >&2
    python3 -m venv "$prefix"
    "$python" -m pip install --quiet "${packages[@]}"
  fi
  "$python" -m pip install --quiet nanobind scikit-build-core pytest pytest-xdist tfrecord tifffile
  echo "$2 | $3" >"$prefix/ready"
}

# Usage: install_checkout BUILD_FOLDER
install_checkout() {
  # The package is built against the system's libraries, not against those of a conda environment.
  "$python" -m pip install --quiet --no-build-isolation "$root" --config-settings=build-dir="build/$1" \
    --config-settings=cmake.define.CMAKE_IGNORE_PREFIX_PATH="${python%/bin/python}" \
    ${CI:+--config-settings=cmake.define.STOKER_WERROR=ON}
}

# Installs this checkout's package for $python, beside the newest torch and all that the quick tests import.
install_python_package() {
  # A wheel's own copy of a C++ library clashes with conda's, so these come from where torch does. JAX does
  # not, since conda's would hold torch back. The lower bound makes any other such package an error.
  local tools='datasets pandas pillow protobuf pyarrow scikit-learn'
  make_environment python "python=3.11 pytorch=*=cpu* torchvision>=0.28=cpu* $tools" "torch torchvision $tools"
  # datasets is named again, or pip could upgrade a library that it needs to a version that it does not support.
  "$python" -m pip install --quiet accelerate albumentations av botocore datasets gigatoken h5py jax lmdb \
    paddlepaddle pycocotools soundfile tiktoken transformers webdataset
  # With its dependencies, pip could replace torchvision. Those that it needs have been installed above.
  "$python" -m pip install --quiet --no-deps timm
  # Transformers needs an earlier version, whose calls are different.
  [[ -d $root/build/tokenizers-1 ]] ||
    "$python" -m pip install --quiet --no-deps --target "$root/build/tokenizers-1" 'tokenizers==1.*'
  install_checkout wheel
}

# Installs a release of each of Pillow's major versions in build/pillows, where the tests of images find them.
install_pillows() {
  local version
  for version in 10.0.1 11.3.0 12.3.0 13.0.0; do
    [[ -d $root/build/pillows/$version/PIL ]] ||
      "$python" -m pip install --quiet --no-deps --target "$root/build/pillows/$version" "pillow==$version"
  done
}

# Installs the package in build/oldest, beside the oldest supported torch. pip has that torch only for Python
# 3.11 or older.
install_beside_oldest_torch() {
  make_environment oldest 'python=3.10 pytorch=2.1.*=cpu* torchvision=0.16.*=cpu* numpy<2' \
    'torch==2.1.* torchvision==0.16.* numpy<2'
  "$python" -m pip install --quiet accelerate
  install_checkout oldest-wheel
}

# Installs the package in build/newest, beside PyPI's torch, which may be some releases ahead of
# conda-forge's.
install_beside_newest_torch() {
  make_environment newest '' 'torch torchvision'
  "$python" -m pip install --quiet --upgrade accelerate torch torchvision
  install_checkout newest-wheel
}

# Installs the package in build/video, beside other video loaders. torchcodec needs the torch of its own release.
install_beside_torchcodec() {
  make_environment video 'python=3.11 pytorch=*=cpu* torchvision=*=cpu* torchcodec=*=cpu* av' \
    'torch torchvision torchcodec av'
  "$python" -m pip install --quiet decord
  install_checkout video-wheel
}

# Installs the training frameworks that only the slow tests need.
install_trainers() {
  "$python" -m pip install --quiet lightning matplotlib polars 'ray[train]' trl
  # Its own list has a second OpenCV, which needs a display's libraries.
  "$python" -m pip install --quiet --no-deps ultralytics ultralytics-thop
}

# Installs the S3 server that a slow test uses. Without micromamba, that test is skipped.
install_seaweedfs() {
  [[ ! -x $root/build/seaweedfs/bin/weed ]] && command -v micromamba >/dev/null || return 0
  micromamba create --yes --quiet --prefix "$root/build/seaweedfs" --channel conda-forge seaweedfs
}

# Installs the newest major version of FFmpeg that Stoker supports in build/ffmpeg.
install_newest_ffmpeg() {
  [[ -x $root/build/ffmpeg/bin/ffmpeg ]] ||
    micromamba create --yes --quiet --prefix "$root/build/ffmpeg" --channel conda-forge ffmpeg=9
}

# Usage: fetch_model FOLDER REPOSITORY [FILE...]
# The weights come last, so a folder that has them is complete.
fetch_model() {
  [[ ! -f $root/build/$1/model.safetensors ]] || return 0
  "$python" -c 'import huggingface_hub, sys
for name in sys.argv[3:]: huggingface_hub.hf_hub_download(sys.argv[2], name, local_dir=sys.argv[1])' \
    "$root/build/$1" "${@:2}" model.safetensors || echo "The weights of $2 could not be fetched" >&2
}

# Fetches the models that test_pretrained.py and test_whisper.py in tests/python/pipeline run. Without them, those
# tests are skipped.
fetch_weights() {
  [[ -n ${STOKER_TEST_DATA:-} ]] || return 0
  fetch_model resnet18 timm/resnet18.a1_in1k
  fetch_model whisper-tiny openai/whisper-tiny {config,{generation,preprocessor,tokenizer}_config,tokenizer}.json
}

# Usage: soak FAULTS [GROUP...]
# Divides the faults among the groups of loaders, by default all. The group "native" uses the C++ client, and the
# others need the package to be installed for $python.
soak() {
  local faults=$1 folder=$root/tests/soak/python group command
  local -x PYTHONPATH=$root/tests/python:$root/tests/python/video TOKENIZERS_PARALLELISM=false
  local groups=("${@:2}")
  ((${#groups[@]} > 0)) || read -ra groups <<<"native $("$python" "$folder/groups.py")"
  for group in "${groups[@]}"; do
    echo "Soaking $group"
    command=("$python" "$folder/launcher.py" "$group")
    [[ $group != native ]] || command=()
    "$root/build/release/tests/test_soak" $(((faults + ${#groups[@]} - 1) / ${#groups[@]})) "${command[@]}"
  done
}

# Gives the script its own scratch folder, daemon and cache, and removes them when the script ends.
use_private_daemon() {
  scratch=$(mktemp -d)
  export STOKER_SOCKET=$scratch/socket STOKER_CACHE_DIR=$scratch/cache
  trap '"$bin/stoker" stop --force >/dev/null; rm -rf "$scratch"' EXIT
}
