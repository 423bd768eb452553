# Usage: scenes.rb SECONDS SCENE...   Runs each scene for that much CPU time.
# A comment "at NAME" marks a line that tests expect.

def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin
  i = 0
  i += 1 while i < 20_000 # at spin
end

def repeat
  finish = cpu + SECONDS
  yield while cpu < finish
end

module Shop
  module Taxed
    def tax = spin
  end

  class Cart
    include Taxed

    def self.open = new.total

    def total
      'a' =~ /a/ # puts special variables in the place of the method
      [1].each { [2].each { tax } }
    end

    def <=>(_other) = spin || 0

    define_method(:made) { spin }
  end
end

def large
  spin || spin || spin # at large
end

def small = spin

def split
  repeat do
    large
    small
  end
end

def classes = repeat { Shop::Cart.open }
def callback = repeat { [Shop::Cart.new, Shop::Cart.new].sort }
def defined = repeat { Shop::Cart.new.made }
def größe_函数 = spin
def wide_names = repeat { größe_函数 }
def anonymous = Class.new { def nameless = spin }.new.then { |it| repeat { it.nameless } }
def in_fiber = spin
def in_thread = spin
def in_child = spin
def under_even = spin
def under_odd = spin
def tiny(number) = number + 1
def descend(depth) = depth.zero? ? 10.times { spin } : descend(depth - 1)
def deep = repeat { descend(500) }
def nest(depth) = depth.zero? ? 10.times { spin } : [depth].each { nest(depth - 1) }
def nested = repeat { nest(100) }
def calls = repeat { 5000.times { |number| tiny(number).to_s } }
def threads = Thread.new { repeat { in_thread } }.join
def forks = Process.wait(fork { repeat { in_child } })
def reads = File.open('/dev/zero') { |zeros| repeat { zeros.sysread(1 << 20, @buffer ||= +'') } }

def fibers
  fiber = Fiber.new { loop { Fiber.yield in_fiber } }
  repeat { fiber.resume }
end

def ractors
  ractor = Ractor.new { repeat { in_thread } }
  ractor.respond_to?(:value) ? ractor.value : ractor.take
end

def compresses
  require 'zlib'
  data = Random.new(1).bytes(20_000)
  repeat { Zlib::Deflate.deflate(data) }
end

def lengthy
  eval "def long_method\n#{"@filler = 1\n" * 400}spin\nend", binding, 'long.rb'
  repeat { long_method }
end

# Methods come and go, so their memory is moved and used again.
def reuse
  count = 0
  repeat do
    word = (count += 1).even? ? 'even' : 'odd'
    name = "#{word}_#{count}"
    object = Object.new
    object.instance_eval("def #{name} = 5.times { under_#{word} }", "#{name}.rb")
    object.send(name)
    GC.compact if (count % 20).zero?
  end
end

def collects
  kept = Array.new(100_000) { +'' }
  repeat { GC.start }
  kept
end

SECONDS = Float(ARGV.shift)
puts 'ready'
$stdout.flush
ARGV.each { |scene| send(scene) }
