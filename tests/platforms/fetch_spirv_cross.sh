#!/bin/sh
# Put a current spirv-cross in this folder, from Debian 14 on the mirror that apt uses.
# It comes with that release's C and C++ libraries, so nothing on this system changes.
set -eu
cd "$1"
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$')
echo "deb $mirror forky main" >sources.list
mkdir -p lists/partial
apt() {
    apt-get -qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=- \
        -o "Dir::State::lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD" \
        -o "APT::Sandbox::User=$(id -un)" "$@"
}
apt update
apt download spirv-cross libc6 libgcc-s1 libstdc++6
for package in *.deb; do dpkg-deb --extract "$package" root; done
rm -rf lists ./*.deb ./*.bin

cat >spirv-cross <<'END'
#!/bin/sh
usr=${0%/*}/root/usr
lib=$usr/lib/x86_64-linux-gnu
exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$usr/bin/spirv-cross" "$@"
END
chmod +x spirv-cross
