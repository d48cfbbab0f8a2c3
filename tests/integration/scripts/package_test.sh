#!/usr/bin/env bash
# Tests the Debian package and `cmake --install` from outside the checkout.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
cd "$temp_dir"

cpack --config "$build_dir/CPackConfig.cmake" -B "$temp_dir/cpack" >cpack.log ||
  fail "$(<cpack.log)"
package=$(echo cpack/holdfast_*.deb)
expect_output 'libc6.*libssl.*libsystemd0' dpkg-deb --field "$package" Depends
expect_output '^/etc/holdfast/holdfast.conf$' dpkg-deb --info "$package" conffiles
dpkg-deb --extract "$package" unpacked
package_root=$temp_dir/unpacked

# The binary must run on Debian's own libraries, whose libstdc++ is older than the compiler's.
readelf --dynamic "$package_root/usr/bin/holdfast" >dynamic_section
expect_output '\(NEEDED\).*\[libc\.so' cat dynamic_section
if grep -F 'libstdc++' dynamic_section; then fail "the binary needs a shared libstdc++"; fi
if grep -E '\((RPATH|RUNPATH)\)' dynamic_section; then fail "the binary has an RPATH or RUNPATH"; fi

# The systemd unit is valid, and systemd-sysusers can create its user.
sed "s|^ExecStart=|&$package_root/usr/bin/|" \
  "$package_root/usr/lib/systemd/system/holdfast.service" >holdfast.service
expect_output '^$' systemd-analyze verify --recursive-errors=no ./holdfast.service
expect_output "Creating user 'holdfast'" \
  systemd-sysusers --dry-run --root "$package_root" holdfast.conf

# The packaged server grants a lock with the unit's options and the packaged configuration file.
read -ra options < <(sed -n "s|^ExecStart=[^ ]*||; T; s| /etc/| $package_root/etc/|p" \
  holdfast.service)
build_dir=$package_root/usr/bin start_server "${options[@]}" --dir store \
  --witness-dir "$crash_marker_dir"
expect_output '^[0-9]+$' redis-cli -p "$PORT" LOCK doc:42 tab-1
expect_output '^$' redis-cli -p "$PORT" LOCK doc:42 tab-2
stop_server TERM

# The commented-out options are valid too: the server parses them and fails on the missing files.
sed -E "s|^# ([a-z-]+ = )|\1|; s|/etc/|$temp_dir/none/|" \
  "$package_root/etc/holdfast/holdfast.conf" >all.conf
if "$package_root/usr/bin/holdfast" --config all.conf 2>all.log; then
  fail "the server started although the files named in all.conf do not exist"
fi
expect_output 'users.acl: No such file' cat all.log

cmake --install "$build_dir" --prefix "$temp_dir/prefix" >install.log
expect_output '^holdfast [0-9]' prefix/bin/holdfast --version
if grep -v ": $temp_dir/prefix/" install.log | grep -E 'Installing|Up-to-date'; then
  fail "cmake --install wrote outside its prefix"
fi
