# shellcheck shell=bash disable=SC2034 # The lists of packages are for the scripts that source this file.
# Installs packages, configures and builds for the scripts beside it. BUILD_DIR names a folder other than build/.

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$(realpath -m -- "${BUILD_DIR:-$root/build}")
python_env=$build/python-env

# Without dpkg-dev, Meson installs to lib64, where Debian's loader, pkg-config and CMake do not look.
library_packages=(g++ meson ninja-build pkg-config dpkg-dev libboost-dev libfmt-dev nlohmann-json3-dev
    opencl-clhpp-headers ocl-icd-opencl-dev)
example_packages=(libcli11-dev)
picture_packages=(libstb-dev)
decoder_packages=(libpng-dev libturbojpeg0-dev libexif-dev)
random_packages=(librandom123-dev)
algebra_packages=(libclblast-dev libopenblas-dev liblapacke-dev)
mpi_packages=(libopenmpi-dev openmpi-bin)
python_packages=(python3-dev python3-venv)
peer_packages=(libstarpu-dev libtbb-dev)
# `catch2` is version 2 on Debian 12 and version 3 on Ubuntu 24.04.
test_packages=("${example_packages[@]}" "${picture_packages[@]}" "${decoder_packages[@]}" "${random_packages[@]}"
    "${algebra_packages[@]}" "${mpi_packages[@]}" "${python_packages[@]}" catch2 libeigen3-dev oclgrind pocl-opencl-icd
    clang cmake git make iproute2)
lint_packages=(clang-format clang-tidy)

say() {
    echo "${0##*/}: $*" >&2
}

has_opencl_driver() {
    [[ -n ${OCL_ICD_VENDORS:-}${OCL_ICD_FILENAMES:-} ]] || compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
        say "this system has no apt, so its own versions of these must be installed already: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing ${missing[*]}"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "that needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}"
            return 1
        fi
        as_root=(sudo)
    fi
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || say "apt-get update failed; trying the package lists that are here"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# Keeps other runs of these scripts out of the build folder until the calling shell ends.
lock_build() {
    mkdir -p -- "$build"
    exec 9>"$build/lock"
    flock 9
}

# Makes $python_env, a virtual environment with what builds, tests and checks the Python package.
install_python_tools() {
    local wanted=$root/python/requirements.txt
    ! cmp -s -- "$wanted" "$python_env/requirements.txt" || return 0
    say "installing $wanted in $python_env"
    python3 -m venv --clear "$python_env"
    "$python_env/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
    cp -- "$wanted" "$python_env"
}

# configure [OPTION...]: sets the build folder up. Meson does not notice a new package, so it is asked to look again.
configure() {
    if [[ ! -f $build/build.ninja ]]; then
        meson setup "$@" "$build" "$root"
    elif (($#)) || [[ /var/lib/dpkg/status -nt $build/configured ]]; then
        meson setup --reconfigure "$@" "$build" "$root"
    fi
    touch "$build/configured"
}

# compile [TARGET...]: JOBS limits the compilers that run at once.
compile() {
    ninja -C "$build" -j "${JOBS:-$(nproc)}" "$@"
}
