# Four nodes encrypt, checksum, decrypt and store a file. On a lab of switch:4:
#
#   spinet lab exec n0 spinet apply examples/pipelines/backup.yaml
#   spinet lab exec n3 spinet recv copy --endpoint store &
#   spinet lab exec n0 spinet send n0 FILE --endpoint encrypt --tag 1
#
# This key is public, so make your own. Each message needs a tag of its own, which is its nonce.
pipeline: backup
stages:
  encrypt:
    host: n0
    function: chacha20
    set:
      key: 8f1c52d0a7e3496bb05d2c7e91fa3864c3d7095e6a1b48f2de80b4173c69a5f1
      tag_in_nonce: true
      mode: encrypt
    next: checksum
  checksum:
    host: n1
    function: crc32c
    set:
      pass: true
    next: decrypt
  decrypt:
    host: n2
    function: chacha20
    set:
      key: 8f1c52d0a7e3496bb05d2c7e91fa3864c3d7095e6a1b48f2de80b4173c69a5f1
      tag_in_nonce: true
      mode: decrypt
    next: store
  store:
    host: n3
