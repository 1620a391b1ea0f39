# shellcheck shell=bash
# What the scripts share. Each sources this first.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
downloads=$root/build/downloads

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

misuse() {
    printf '%s: %s\n\n' "${0##*/}" "$*" >&2
    usage >&2
    exit 2
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

# Older sanitizers crash at start-up on kernels that randomise more address bits than they expect.
# Prints the words to put before a command against that.
sanitizer_launcher() {
    if setarch -R true 2>/dev/null; then echo setarch -R; else echo env; fi
}

apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
    if ! have apt-get; then
        say "This system has no apt. Install its equivalents of these Debian packages: $*"
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    local by_hand="As root, run: apt-get update && apt-get install ${missing[*]}"
    ((EUID == 0)) || have sudo || die "packages are missing, and there is no sudo. $by_hand"
    say "Installing ${missing[*]}"
    apt_get update || say "Some package lists could not be updated; trying with the rest"
    apt_get install -y --no-install-recommends "${missing[@]}" ||
        die "could not install packages. $by_hand"
}

# provide_programs PROGRAM:PACKAGE...: puts each program on PATH, installing nothing.
provide_programs() {
    local pair program package
    PATH+=:/usr/sbin
    for pair; do
        program=${pair%:*} package=${pair#*:}
        PATH+=:$downloads/$package/usr/bin:$downloads/$package/usr/sbin
        have "$program" && continue
        have apt-get || die "$program is needed; install this system's $package package"
        "$root/scripts/lib/unpack-package" "$package" "$downloads/$package"
    done
}

# provide_files PACKAGE[/SUITE]...: unpacks each into a folder of its name in $downloads.
provide_files() {
    local item package suite
    for item; do
        IFS=/ read -r package suite <<<"$item"
        [[ ! -d $downloads/$package ]] || continue
        have apt-get || die "the files of Debian's $package are needed in $downloads/$package"
        "$root/scripts/lib/unpack-package" "$package" "$downloads/$package" "$suite"
    done
}

# aioquic's QPACK. Debian 13's binary of it needs a newer Python, so it is built from their source.
provide_pylsqpack() {
    local folder=$downloads/pylsqpack headers
    local library=$folder/vendor/ls-qpack module=$folder/src/pylsqpack
    [[ ! -f $module/_binding.so ]] || return 0
    [[ -d $folder ]] || "$root/scripts/lib/unpack-package" src:pylsqpack "$folder" trixie
    headers=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
    quietly cc -shared -fPIC -O1 -DPY_SSIZE_T_CLEAN= -I"$headers" -I"$library" \
        -I"$library/deps/xxhash" -o "$module/_binding.so" \
        "$module/binding.c" "$library/lsqpack.c" "$library/deps/xxhash/xxhash.c"
}

# configure TREE [CMAKE_OPTION...]. A tree that exists keeps the generator that it has.
# WEFT_WERROR=ON in the environment makes warnings errors. It says if a feature is left out.
configure() {
    local tree=$1 output
    shift
    have cmake || die "cmake is needed, and was not found"
    [[ -f $tree/CMakeCache.txt ]] || ! have ninja || set -- -G Ninja "$@"
    output=$(cmake -S "$root" -B "$tree" -DWEFT_DOWNLOADS="$downloads" \
        -DWEFT_WERROR="${WEFT_WERROR:-OFF}" "$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
    sed -n 's/^ *\(.* is left out: \)/==> \1/p' <<<"$output" >&2
}

# configure_for_tests TREE [SANITIZER [CMAKE_OPTION...]]
configure_for_tests() {
    configure "$1" -DCMAKE_BUILD_TYPE=Test -DWEFT_SANITIZE="${2:-}" "${@:3}"
}

# unit_tests_in TREE: prints the names of its unit test programs. They depend on its libraries.
unit_tests_in() {
    ctest --test-dir "$1" --show-only 2>/dev/null | sed -n 's/^ *Test *#[0-9]*: //p' | grep . ||
        die "$1 has no unit tests: they need cmocka"
}

# compile TREE [TARGET...]
compile() {
    local tree=$1
    shift
    cmake --build "$tree" --parallel "$(nproc)" --target "${@:-all}" >&2
}
