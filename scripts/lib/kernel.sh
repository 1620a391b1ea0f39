# shellcheck shell=bash disable=SC2154
# Boots one of Debian's kernels as a process: user-mode Linux, with one CPU and no network device.
# Source it after common.sh.

# provide_kernel 6.1|6.12: sets `kernel` to the program, and `kernel_modules` to its modules' folder.
provide_kernel() {
    local folder=$downloads/linux-$1 suite=bookworm
    [[ $(uname -m) == x86_64 ]] || die "Debian has user-mode Linux only for x86"
    [[ $1 == 6.1 ]] || suite=trixie
    [[ -d $folder ]] || "$root/scripts/lib/unpack-package" user-mode-linux "$folder" "$suite"
    kernel=$folder/usr/bin/linux.uml
    # shellcheck disable=SC2034
    kernel_modules=$folder/usr/lib/uml/modules
    [[ $suite == trixie ]] || return 0

    # This kernel needs its own release's C library, and does not boot as an argument of a loader.
    local libc=$downloads/trixie/libc6
    [[ -d $libc ]] || "$root/scripts/lib/unpack-package" libc6 "$libc" trixie
    libc+=/usr/lib/x86_64-linux-gnu
    patchelf --set-interpreter "$libc/ld-linux-x86-64.so.2" --set-rpath "$libc" \
        --output "$folder/linux.$$" "$kernel"
    chmod +x "$folder/linux.$$"
    kernel=$folder/linux
    mv "$folder/linux.$$" "$kernel"
}

# boot_kernel FOLDER SECONDS KERNEL_ARGUMENT...
#
# The guest appends to FOLDER/output, which is shown as it grows, and writes its exit status to
# FOLDER/status. That status is returned, or 1 if the guest crashes or runs out of time.
boot_kernel() (
    local folder=$1 seconds=$2 guest ending=0
    shift 2
    rm -f "$folder/status"
    : >"$folder/output"
    # A kernel that crashes signals its whole process group, and dumps core.
    ulimit -c 0
    setsid "$kernel" mem=3G uml_dir="$folder" \
        con=null con0=null,fd:1 ssl=null "$@" </dev/null >"$folder/console" 2>&1 &
    guest=$!
    trap 'kill -KILL -- "-$guest" 2>/dev/null || true' EXIT
    timeout --foreground "$seconds" \
        tail --pid "$guest" --sleep-interval 0.2 --lines +1 --follow "$folder/output" || ending=$?
    [[ ! -s $folder/status ]] || return "$(<"$folder/status")"

    tail --lines 40 "$folder/console" >&2
    ((ending != 124)) || die "the guest did not finish in $seconds s"
    die "the guest ended with no result"
)
