-- Writes a perf map for a LuaJIT that was built without one: luajit -lperfmap app.lua
local ffi, util = require("ffi"), require("jit.util")
ffi.cdef("int getpid(void);")

local map = assert(io.open(("/tmp/perf-%d.map"):format(ffi.C.getpid()), "w"))
local places = {}
map:setvbuf("line")

jit.attach(function(event, trace, func, pc)
  if event == "start" then
    places[trace] = util.funcinfo(func, pc).loc
  elseif event == "stop" then
    local code, address = util.tracemc(trace)
    map:write(("%x %x TRACE_%d::%s\n"):format(address, #code, trace, places[trace]))
  end
end, "trace")
