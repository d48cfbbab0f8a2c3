# frozen_string_literal: true

# redis-rb through Sentinel: NAME PORT... Sends LOCK and prints the token for each input line.
require 'redis'

name, *ports = ARGV
sentinels = ports.map { |port| { host: '127.0.0.1', port: Integer(port) } }
client = Redis.new(url: "redis://#{name}", sentinels:, role: :master)
$stdout.sync = true

$stdin.each_line do
  puts client.call('LOCK', 'rb', 'alice', 'EX', 600)
rescue Redis::BaseError
  sleep 0.05
  retry
end
