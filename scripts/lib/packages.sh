# shellcheck shell=bash disable=SC2034
# Every Debian package that the scripts need.

build_packages=(
    gcc libc6-dev cmake ninja-build pkgconf
    liburing-dev libssl-dev libmimalloc-dev libyaml-dev libjansson-dev libboost-context-dev
    libnghttp2-dev libc-ares-dev libpcre2-dev libwslay-dev libcsv-dev zlib1g-dev
    libbrotli-dev libzstd-dev libdeflate-dev libcrypt-dev libpsl-dev xz-utils
)
php=php8.2 promtool=prometheus dokuwiki_libraries=(php-phpseclib)
if grep -qsx VERSION_CODENAME=trixie /etc/os-release; then
    build_packages+=(libllhttp-dev libyyjson-dev)
    php=php8.4 promtool=promtool
    dokuwiki_libraries=(php-phpseclib3 php-constant-time php-kissifrot-php-ixr)
fi
packaging_packages=(dpkg-dev file)
run_packages=(curl)
test_packages=(
    libcmocka-dev python3-pytest python3-pytest-xdist curl wrk openssl
    python3-h11 python3-h2 python3-grpcio python3-websockets python3-dnslib nghttp2-client chromium
    libhdrhistogram-java default-jre-headless openmpi-bin
    "${packaging_packages[@]}" binutils groff-base python3-yaml spin brotli zstd time
    zsh fish apache2-utils python3-jwt python3-cryptography gunicorn python3-protobuf
    protobuf-compiler libprotobuf-dev # protoc, and the well-known types that it imports
    python3-certifi python3-openssl python3-service-identity libpython3-dev # for aioquic
    libacl1 libapparmor1 libargon2-1 libsodium23 libsystemd0 libxml2 tzdata # for php-fpm
    libatomic1 libjemalloc2 # for Redis
)
lint_packages=(libcmocka-dev clang-format clang-tidy shellcheck flake8 mypy)

# PROGRAM:PACKAGE. Installing these would start a daemon, so they are only unpacked, under build/.
test_programs=(
    nginx:nginx "promtool:$promtool" prometheus:prometheus "php-fpm${php#php}:$php-fpm"
    pebble:pebble pebble-challtestsrv:pebble redis-check-rdb:redis-tools
)
# PACKAGE or PACKAGE/SUITE. These would bring in a web server or a timer, or are not in Debian 12.
# The tests take their files from under build/.
test_unpacked_packages=(
    "$php-common" "$php-xml" dokuwiki "${dokuwiki_libraries[@]}" python3-aioquic/trixie liblzf1
    golang-opentelemetry-proto-dev/trixie
)

# For scripts/test-system: on the host, in Debian's unstable, and in Debian 13 to build for arm64.
system_packages=(debootstrap debian-archive-keyring git)
http3_packages=(libngtcp2-dev libngtcp2-crypto-ossl-dev libnghttp3-dev)
unstable_packages=(
    libllhttp-dev libyyjson-dev "${http3_packages[@]}" libcmocka-dev python3-pytest
    python3-pytest-xdist python3-yaml python3-h11 python3-h2 python3-grpcio python3-protobuf
    python3-websockets python3-dnslib python3-aioquic protobuf-compiler libprotobuf-dev curl openssl
    ca-certificates nghttp2-client chromium apache2-utils
)
arm64_packages=(
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user cmake ninja-build pkgconf:arm64
    python3-h11
)
kernel_packages=(kmod iproute2 patchelf)
image_test_packages=(debootstrap buildah curl iproute2 procps)
package_test_packages=(debootstrap e2fsprogs git)
package_guest_packages=(systemd systemd-sysv dbus kmod logrotate curl openssl php8.2-fpm pebble)

fuzz_packages=(clang libclang-rt-dev llvm python3-h11)
soak_packages=(python3 openssl python3-h11 python3-h2 python3-websockets python3-cryptography)
bench_packages=(
    python3 openssl wrk nghttp2-client apache2-utils protobuf-compiler libprotobuf-dev
    liblua5.3-0 libopentracing-c-wrapper0 libsystemd0 # for HAProxy
)
bench_programs=(nginx:nginx haproxy:haproxy h2o:h2o caddy:caddy)
# For HTTP/3: Debian 13's nginx and HAProxy, with the libraries and the loader that they need.
bench_trixie_packages=(
    nginx haproxy libc6 libssl3t64 libpcre2-8-0 zlib1g libzstd1 libcrypt1 liblua5.4-0 libjemalloc2
    libopentracing-c-wrapper0t64 libopentracing1 libstdc++6 libgcc-s1
)
