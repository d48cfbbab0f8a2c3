# frozen_string_literal: true

# Blocks on a key with a read timeout so short that redis-rb keeps resending the LOCK.
require 'redis'

client = Redis.new(host: '127.0.0.1', port: Integer(ENV.fetch('PORT')),
                   read_timeout: 0.2, reconnect_attempts: 200)
puts client.call('LOCK', ARGV.fetch(0), 'retrying-client', 'EX', 60, 'BLOCK', 0)
