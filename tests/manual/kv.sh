# shellcheck shell=bash
settle() {
	await on n0 memcping --servers n1
}
script memccat >out
grep -qx hello out
program spinet_kv_open '' ''
[[ $(on n0 ./sample) == 1 ]]
block '--from login1' | sed 's/login1/n0/' >serve
on n0 bash serve &
await on n0 memcping --servers n0
