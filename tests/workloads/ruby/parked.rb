# Usage: parked.rb once|again FILE   Parks threads, and writes their own backtraces to FILE by name.
require 'json'

WAY, FILE = ARGV

def park
  sleep(WAY == 'once' ? 1000 : 0.02) while true
end

module Depot
  module Shelved
    def shelve = { a: 1 }.each_pair { park }
  end

  class Crate
    include Shelved
    include Enumerable

    def self.pack = new.shelve
    def each = yield(1)
    def sorted = sort_by { [1].each { park } }
    def method_missing(*) = park
    define_method(:made) { park }
    alias other_name shelve
  end
end

def rescues
  Integer('x')
rescue ArgumentError
  park
end

def ensures
  throw :out
ensure
  park
end

def descend(depth) = depth.zero? ? park : descend(depth - 1)

JOBS = {
  'methods of classes and modules' => -> { Depot::Crate.pack },
  'C methods that call back' => -> { Depot::Crate.new.sorted },
  'C methods that call C methods' => -> { (1..2).each_slice(1).map { park } },
  'missing' => -> { Depot::Crate.new.absent },
  'defined by a block – größe' => -> { Depot::Crate.new.made },
  'an alias of a method' => -> { Depot::Crate.new.other_name },
  'in a rescue clause' => -> { rescues },
  'in an ensure clause' => -> { catch(:out) { ensures } },
  'evaluated from a string' => -> { eval("\n\npark", binding, 'text.rb') },
  'in the body of a class' => -> { eval('class Late; park; end', binding, 'late.rb') },
  'deep in a recursion' => -> { descend(300) },
  'in a fiber of its own' => -> { Fiber.new { Depot::Crate.pack }.resume }
}.freeze

threads = JOBS.map { |name, job| Thread.new { job.call }.tap { |thread| thread.name = name } }
backtraces = threads.to_h do |thread|
  frames = nil
  Thread.pass until (frames = thread.backtrace_locations).first&.base_label == 'sleep'
  [thread.name, frames.reverse.map { |frame| [frame.label, File.basename(frame.path), frame.lineno] }]
end
File.write(FILE, JSON.generate(backtraces))
puts 'ready'
$stdout.flush
sleep
