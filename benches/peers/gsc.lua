-- The algorithms of the GSC benchmarks, for LuaJIT. Each line of standard input names one, and is
-- answered with the seconds and the result.

---@type table<string, fun(): string>
local benchmarks = {}

---@param n integer
---@return integer
local function fib(n)
    if n < 2 then
        return n
    end
    return fib(n - 1) + fib(n - 2)
end

---@param self {total: integer}
---@param x integer
local function add(self, x)
    self.total = self.total + x
end

function benchmarks.bench_calls()
    local first, sum, step = fib(28), { total = 0 }, add
    for i = 0, 299999 do
        step(sum, i)
    end
    return first .. " " .. bit.tobit(sum.total)
end

function benchmarks.bench_loops()
    local bxor, arshift, hash, count, tally, size = bit.bxor, bit.arshift, 1, 0, {}, 0
    for i = 0, 499999 do
        hash = bxor(hash * 31 + i, arshift(hash, 7))
    end
    for _ = 1, 10 do
        local composite = {}
        count = 0
        for i = 2, 19999 do
            if composite[i] == nil then
                count = count + 1
                for j = i * i, 19999, i do
                    composite[j] = 1
                end
            end
        end
    end
    for i = 0, 99999 do
        local key = "k" .. i * 7 % 101
        if tally[key] == nil then
            tally[key], size = 0, size + 1
        end
        tally[key] = tally[key] + i
    end
    return table.concat({ hash, count, size, tally.k0, tally.k100 }, " ")
end

-- Lua has no vectors. These tables are changed in place, so the loop allocates nothing.
function benchmarks.bench_vectors()
    local bodies = {}
    for i = 0, 7 do
        bodies[i + 1] = { pos = { i, i * i % 5, i * 3 % 7 }, vel = { 0, 0, 0 } }
    end
    for _ = 1, 4000 do
        for i = 1, 8 do
            local a = bodies[i]
            for j = 1, 8 do
                local to, from, vel = bodies[j].pos, a.pos, a.vel
                local x, y, z = to[1] - from[1], to[2] - from[2], to[3] - from[3]
                local pull = 0.01 / (x * x + y * y + z * z + 1)
                vel[1], vel[2], vel[3] = vel[1] + x * pull, vel[2] + y * pull, vel[3] + z * pull
            end
        end
        for _, b in ipairs(bodies) do
            local pos, vel = b.pos, b.vel
            pos[1], pos[2], pos[3] = pos[1] + vel[1] * 0.01, pos[2] + vel[2] * 0.01, pos[3] + vel[3] * 0.01
        end
    end
    -- GSC's floats have 32 bits, so only the first digits agree.
    return string.format("%.1f", bodies[8].pos[1])
end

io.stdout:setvbuf("line")
print("ready")
for name in io.lines() do
    local started = os.clock()
    local result = benchmarks[name]()
    print(string.format("%.9f %s", os.clock() - started, result))
end
