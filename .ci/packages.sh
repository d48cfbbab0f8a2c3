# shellcheck shell=bash disable=SC2034
# The tools and packages that ./dev needs, and the functions that check or install them.

# Debian 12's default Boost is too old; later releases and Ubuntu 24.04 have 1.83 or more.
boost=(libboost-dev libboost-json-dev)
if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
  boost=(libboost1.81-dev libboost-json1.81-dev)
fi

# PACKAGE, or PACKAGE:PROGRAM where any copy of that program on PATH is sufficient.
server_packages=(ninja-build:ninja "${boost[@]}" libxxhash-dev libcli11-dev
  libspdlog-dev libfmt-dev libluajit-5.1-dev libssl-dev libjemalloc-dev libsystemd-dev)
test_packages=(libgtest-dev libgmock-dev libhiredis-dev libnghttp2-dev redis-tools util-linux mount
  python3-redis openssl:openssl)
sanitizer_packages=(clang-22 libclang-rt-22-dev llvm-22)
client_packages=(php-cli php-redis php-illuminate-cache php-illuminate-redis php-malkusch-lock
  php-symfony-lock php-symfony-semaphore python3-django-redis ruby ruby-redis chromium:chromium)
# From conda-forge, because Debian's releases are years older.
conda_python_packages=(redis-py=7.4 django=6.0 django-redis=6.0)
packaging_packages=(binutils:readelf dpkg-dev file:file)
operator_packages=(curl:curl iproute2:ss systemd:systemd-analyze)
# Older releases have promtool in the package prometheus, in which case the second is skipped.
monitoring_packages=(prometheus:promtool promtool:promtool
  prometheus-redis-exporter:prometheus-redis-exporter)
etcd_package='etcd-server:etcd'
lint_packages=(git:git clang-22 clang-format-22 clang-tidy-22 shellcheck:shellcheck flake8 mypy
  python3-typeshed python3-redis rubocop)

# require_version NAME MINIMUM INSTALL_HINT COMMAND...: exits unless the first version number that
# COMMAND prints is at least MINIMUM.
require_version() {
  local name=$1 minimum=$2 install_hint=$3 version state
  version=$("${@:4}" 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)*' | head -n 1) || true
  if [[ $version ]] && printf '%s\n' "$minimum" "$version" | sort --version-sort --check=quiet; then
    return
  fi
  state=${version:+version $version}
  echo "Holdfast needs $name $minimum or later, but $4 is ${state:-not installed}; $install_hint" >&2
  exit 1
}

# Debian 12 packages none of these versions, so the hints name conda-forge, which has them all.
# shellcheck disable=SC2016
require_cpp_toolchain() {
  local install='run `micromamba create -p ~/gcc -c conda-forge gxx=16`'
  local select='`export CXX=~/gcc/bin/g++ CXXFLAGS=--sysroot=/`'
  require_version GCC 16 "set CXX to your distribution's g++-16, or $install and $select" \
    "${CXX:-c++}" -dumpfullversion
  require_version CMake 4.4 "$(print_conda_hint cmake 4.4)" cmake --version
}

require_node() { require_version Node.js 26 "$(print_conda_hint nodejs 26)" node --version; }

# print_conda_hint PACKAGE VERSION
print_conda_hint() {
  echo "run \`micromamba create -p ~/$1 -c conda-forge $1=$2\` and put ~/$1/bin first on PATH"
}

is_installed() {
  if [[ $1 == *:* ]]; then
    command -v "${1#*:}" >/dev/null
  else
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
  fi
}

# Runs an apt-get command, after that of any other ./dev in this checkout has ended.
run_as_root() {
  local locked_command=(flock .ci/packages.sh "$@")
  if ((EUID == 0)); then "${locked_command[@]}"; else sudo "${locked_command[@]}"; fi
}

# A new machine has no package lists, and stale lists name versions that are no longer served.
update_package_lists() {
  [[ ${lists_updated:-} ]] || run_as_root apt-get update -qq
  lists_updated=yes
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Install your system's equivalents of: ${*%:*}" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("${package%:*}"); done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing: ${missing[*]}"
  update_package_lists
  run_as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# install_node_modules DIRECTORY...: runs `npm ci` for every package in or below them.
install_node_modules() {
  require_node
  local locks lock directory
  mapfile -t locks < <(find "$@" -name node_modules -prune -o -name package-lock.json -print)
  for lock in "${locks[@]}"; do
    directory=$(dirname "$lock")
    [[ $directory/node_modules/.package-lock.json -nt $lock ]] ||
      npm ci --prefix "$directory" --no-audit --no-fund --loglevel=error
  done
}

# unpack_packages PACKAGE:PROGRAM...: puts these programs on PATH. Installing their packages would
# start daemons, so they are only unpacked, into build/tools.
unpack_packages() {
  local tools=$PWD/build/tools package
  PATH=$tools/usr/bin:$PATH
  for package in "$@"; do
    if is_installed "$package"; then continue; fi
    mkdir -p "$tools"
    update_package_lists
    env --chdir="$tools" apt-get download -qq "${package%:*}"
    dpkg-deb --extract "$tools"/*.deb "$tools"
    rm "$tools"/*.deb
  done
}

# install_conda_python PACKAGE=VERSION...: creates the Python environment build/python.
install_conda_python() {
  local prefix=$PWD/build/python
  [[ $(cat "$prefix/packages" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Without micromamba to fetch $*, libraries_test will fail." >&2
    return
  fi
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/packages"
}

# install_peers PROGRAM=VERSION...: puts these servers on PATH, from conda-forge if micromamba is there.
install_peers() {
  local peers=$PWD/build/peers peer program
  mkdir -p "$peers/bin"
  for peer in "$@"; do
    program=${peer%=*}
    if command -v micromamba >/dev/null; then
      [[ -x $peers/$program/bin/$program ]] || micromamba create --yes --quiet \
        --prefix "$peers/$program" --override-channels --channel conda-forge "$peer"
      ln -sf "$peers/$program/bin/$program" "$peers/bin"
    elif command -v "$program" >/dev/null; then
      echo "Without micromamba to fetch $peer, this uses $(command -v "$program")."
    elif [[ $program == redis-server ]]; then
      # The package redis-server would start a service. This is the same binary by another name.
      ln -sf "$(command -v redis-check-rdb)" "$peers/bin/$program"
      echo "Without micromamba to fetch $peer, this uses $("$peers/bin/$program" --version)."
    else
      echo "Without micromamba to fetch $peer, and with none on PATH, it is left out."
    fi
  done
  PATH=$peers/bin:$PATH
}
