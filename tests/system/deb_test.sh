#!/usr/bin/env bash
# Usage: deb_test.sh BUILD_DIR
set -euo pipefail
build=$1
if ! command -v dpkg-shlibdeps >/dev/null; then
  echo "skipped: it needs dpkg-dev"
  [[ -n ${CI:-} ]] && exit 1 || exit 77
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() { echo "$1" && exit 1; }

cpack --config "$build/CPackConfig.cmake" -B "$scratch" -D CPACK_DEBIAN_COMPRESSION_TYPE=gzip
dpkg-deb --extract "$scratch"/stoker_*.deb "$scratch/root"
usr=$scratch/root/usr

cmake --install "$build" --prefix "$scratch/100% mine" >/dev/null
diff <(cd "$scratch/100% mine" && find . | sed s,zsh/site-functions,zsh/vendor-completions, | sort) \
  <(cd "$usr" && find . | sort) ||
  fail "the package and an installation have different files"

# dpkg says which package has each library that is linked. Depends may name a variant of it, as libspdlog1.10-fmt9.
depends=", $(dpkg-deb --field "$scratch"/stoker_*.deb Depends),"
libraries=$(objdump -p "$usr"/bin/* "$(find "$usr" -name libstoker.so)" | awk '$1 == "NEEDED" { print $2 }' | sort -u)
[[ $libraries == *libjpeg* ]] || fail "stokerd links no libjpeg, only: $libraries"
for library in $libraries; do
  owner=$(dpkg-query --search "*/$(gcc -dumpmachine)/$library" | sed -n '1s/:.*//p')
  [[ $depends =~ ", $owner"[\ ,-] ]] || fail "$owner, which has $library, is not among$depends"
done

unit=share/systemd/user/stokerd.service
grep -F 'ExecStart="/usr/bin/stokerd" ' "$usr/$unit" || fail "the package's unit does not start /usr/bin/stokerd"
grep -F "ExecStart=\"$scratch/100%% mine/bin/stokerd\" " "$scratch/100% mine/$unit" ||
  fail "an installation's unit does not start its own stokerd"

# The packaged daemon takes the unit's options.
read -ra options < <(sed -n 's/^ExecStart="[^"]*"//p' "$usr/$unit")
STOKER_SOCKET=$scratch/socket STOKER_CACHE_DIR=$scratch/cache "$usr/bin/stokerd" "${options[@]}" --idle-exit 0.1

if command -v systemd-analyze >/dev/null; then
  # systemd only warns of a setting that it does not know, so any output about the unit is a failure.
  said=$(XDG_RUNTIME_DIR=$scratch systemd-analyze --user --man=no verify "$scratch/100% mine/$unit" 2>&1) || fail "$said"
  [[ $said != *stokerd* ]] || fail "$said"
fi
