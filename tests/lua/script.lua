-- A little of each part of the language: closures, tables, texts, errors and coroutines.
local function counter(step)
  local total = 0
  return function() total = total + step; return total end
end

local next_odd, squares = counter(2), {}
for i = 1, 20 do squares[#squares + 1] = (next_odd() - 1) ^ 2 // 1 end
table.sort(squares, function(a, b) return a > b end)
print(table.concat(squares, ",", 1, 5), #squares, 7 % 3, 1 << 4, -7 // 2)

local words = {}
for word in ("the quick brown fox jumps over the lazy dog"):gmatch("%a+") do
  words[word] = (words[word] or 0) + 1
end
print(string.format("%d %5.2f %s", words.the, math.pi, ("abc"):upper():rep(2)), tonumber("0x10"))

local point = setmetatable({x = 1}, {
  __index = function(_, key) return key .. "?" end,
  __add = function(a, b) return a.x + b end,
})
print(point.y, point + 2, select("#", table.unpack({1, 2, 3})))
print(pcall(error, "on purpose"))
print(pcall(function() return point.x.y.z end))

local steps = coroutine.wrap(function(...)
  for _, value in ipairs({...}) do coroutine.yield(value) end
end)
print(steps(4, 5), steps())

local n = 0
repeat n = n + 1; if n == 2 then goto skip end; ::skip:: until n >= 3
while n > 0 and not (n == 1) do n = n - 1 end
collectgarbage()
