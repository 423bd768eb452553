-- Spins in a compiled loop until the process is ended.
local function work()
  local sum = 0
  for i = 1, 1e7 do sum = (sum + i * i) % 1000003 end
  return sum
end

work()
print("ready")
io.flush()
while true do work() end
