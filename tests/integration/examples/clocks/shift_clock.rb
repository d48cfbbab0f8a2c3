# frozen_string_literal: true

# Adds the seconds in $CLOCK_DIRECTORY/suspend to CLOCK_BOOTTIME, as a suspend does.
module ShiftedClock
  def clock_gettime(clock_id, *)
    return super unless clock_id == Process::CLOCK_BOOTTIME

    super + Integer(File.read(File.join(ENV.fetch('CLOCK_DIRECTORY'), 'suspend')))
  end
end

Process.singleton_class.prepend(ShiftedClock)
