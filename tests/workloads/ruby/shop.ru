# A Rack application that renders a catalogue.
require 'erb'

class Shop
  PAGE = ERB.new('<% items.each do |item| %><li><%= ERB::Util.h(item) %></li><% end %>')

  def call(_env) = [200, { 'content-type' => 'text/html' }, [catalogue]]

  def catalogue
    items = Array.new(1000) { |number| "Item #{number}" }
    PAGE.result(binding)
  end
end

use Rack::ETag
run Shop.new
