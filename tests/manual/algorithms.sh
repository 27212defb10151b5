# shellcheck shell=bash
script 'lab up switch:4'
spinet lab up switch:3
head -c 32 /dev/urandom >key
head -c 12 /dev/urandom >nonce
cp LICENSE notes
cp LICENSE log
session 'sha256 LICENSE' n0
[[ $(stat -c %s hidden) == $(stat -c %s notes) ]]
