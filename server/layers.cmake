# The layers, lowest first. Each is a directory and a library target, and may include only the
# layers before it. The build and .ci/check-layers.cmake both read this list.
set(HOLDFAST_LAYERS
    protocol
    server/base
    server/keyspace
    server/types
    server/journal
    server/pubsub
    server/store
    server/persistence
    server/acl
    server/dispatch
    server/commands
    server/script
    server/replication
    server/net/core
    server/net
    server/http
    server/cli)
