# shellcheck shell=bash disable=SC2154
# A minimal Debian 12 in a folder. It needs root. Source it after common.sh.

minimal_debian=$root/build/debian-12

# Runs a command whose mounts and processes end with it.
contained() {
    unshare --mount --pid --fork --kill-child --mount-proc "$@"
}

# Makes $minimal_debian, unless it is there. Its apt reaches the mirror as this system's does.
provide_minimal_debian() {
    local draft=$minimal_debian.new mirror
    [[ ! -d $minimal_debian ]] || return 0
    mirror=$("$root/scripts/lib/debian-mirror")
    [[ $mirror ]] || die "apt here knows no Debian mirror"

    say "Making a minimal Debian 12 in $minimal_debian"
    rm -rf "$draft"
    mkdir -p "$draft"
    quietly contained debootstrap --variant=minbase bookworm "$draft" "$mirror"
    apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until \
        >"$draft/etc/apt/apt.conf.d/50host"
    echo force-unsafe-io >"$draft/etc/dpkg/dpkg.cfg.d/no-fsync"
    rm -f "$draft"/var/cache/apt/archives/*.deb
    find "$draft/var/lib/apt/lists" -type f -delete
    mv -T "$draft" "$minimal_debian"
}
