# shellcheck shell=bash
spinet lab up switch:4
block 'pipeline: squeeze' >squeeze.yaml
on n0 spinet apply squeeze.yaml
on n2 spinet recv kept --endpoint keep &
on n0 spinet recv digest --endpoint digests &
on n0 spinet send n1 LICENSE --endpoint pack
wait
[[ $(xxd -p -c 32 digest) == $(sha256sum kept | cut -c -64) ]]
