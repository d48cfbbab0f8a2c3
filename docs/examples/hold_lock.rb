# frozen_string_literal: true

# Holds a lock while a job runs, with redis-rb. Try: seq 3 | ruby hold_lock.rb
require 'redis'
require 'securerandom'

# A lease on one key, renewed by a background thread.
class Lease
  class Error < StandardError; end

  TTL_MS = Integer(ENV.fetch('LEASE_MS', 30_000))
  TTL_S = TTL_MS / 1000.0
  # The clock must count suspend, because the lease expires meanwhile. CLOCK_MONOTONIC does not on
  # Linux, but does on macOS, which has no CLOCK_BOOTTIME.
  CLOCK_ID = defined?(Process::CLOCK_BOOTTIME) ? Process::CLOCK_BOOTTIME : Process::CLOCK_MONOTONIC

  attr_reader :token

  def self.hold(redis, key)
    lease = new(redis, key)
    yield lease
  ensure
    lease&.release
  end

  def initialize(redis, key)
    @redis = redis
    @key = key
    @owner = SecureRandom.uuid
    # Count the TTL from the send time: the server may start it at any point after that.
    @deadline = now + TTL_S
    @token = redis.call('LOCK', key, @owner, 'PX', TTL_MS) or raise Error, "#{key} is busy"
    Thread.new { renew while sleep(TTL_S / 3) && !@released }
  end

  def assert_held!
    raise Error, 'lost the lock' if now >= @deadline
  end

  def release
    @released = true
    @redis.call('UNLOCK', @key, @owner)
  rescue Redis::BaseError
    # If UNLOCK fails, the lease expires after its TTL.
  end

  private

  def renew
    sent_at = now
    @deadline = @redis.call('RENEW', @key, @owner) == 1 ? sent_at + TTL_S : sent_at
  rescue Redis::BaseError
    # After an error the lease is valid until the current deadline.
  end

  def now = Process.clock_gettime(CLOCK_ID)
end

redis = Redis.new(url: ENV.fetch('LOCKS_URL', 'redis://127.0.0.1:6479'), timeout: Lease::TTL_S / 3)
$stdout.sync = true

Lease.hold(redis, 'invoices') do |lease|
  $stdin.each_line do |line|
    lease.assert_held!
    # Pass the token to the protected resource, so that it can reject lower tokens.
    puts "sent invoice #{Integer(line, 10)} with token #{lease.token}"
  end
end
