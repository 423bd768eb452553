# Usage: mix.rb DEPTH   Does four kinds of work for ever, that many calls down.
require 'json'

ITEMS = Array.new(200) { |number| { 'id' => number, 'name' => "item #{number * 7919 % 200}" } }

def arithmetic = (1..4000).sum { |number| number * number % 7 }
def serialise = JSON.parse(JSON.generate(ITEMS))
def order = ITEMS.sort { |left, right| left['name'] <=> right['name'] }
def recurse(number) = number < 2 ? number : recurse(number - 1) + recurse(number - 2)

def serve
  loop do
    arithmetic
    serialise
    order
    recurse(17)
  end
end

def descend(depth) = depth.zero? ? serve : descend(depth - 1)

puts 'ready'
$stdout.flush
descend(Integer(ARGV[0]))
