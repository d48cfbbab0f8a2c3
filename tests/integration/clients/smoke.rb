# frozen_string_literal: true

# Smoke test of redis-rb with default settings.
require 'redis'

def assert_equal(expected, actual)
  raise "expected #{expected.inspect}, got #{actual.inspect}" unless actual == expected
end

client = Redis.new(host: '127.0.0.1', port: Integer(ENV.fetch('PORT')))

token = client.call('LOCK', 'rb', 'alice', 'EX', 30, 'LABEL', 'Alice')
assert_equal Integer, token.class
assert_equal nil, client.call('LOCK', 'rb', 'bob')
assert_equal 1, client.call('TOUCH', 'rb', 'alice')
assert_equal([1], client.multi { |multi| multi.call('ISLOCKED', 'rb', 'TOKEN', token) })
assert_equal 'held', client.call('LOCKINFO', 'rb').each_slice(2).to_h['state']

begin
  client.call('LOCK', 'rb', 'alice', 30)
  raise 'a TTL without a unit was accepted'
rescue Redis::CommandError => e
  assert_equal true, e.message.include?('EX 30')
end

assert_equal 1, client.call('UNLOCK', 'rb', 'alice')
puts "passed with redis-rb #{Redis::VERSION}"
