-- The GSC program `astar`, for LuaJIT. Its argument is the number of searches.

local rnd = require("random")
local floor, sqrt = math.floor, math.sqrt

---@alias Node {g: integer, f: integer, index: integer, parent: Node?}
---@alias Heap {data: Node[], compare: fun(a: Node, b: Node): boolean}

local level = { waypoints = {} }

---@param a number[]
---@param b number[]
---@return number
local function distance(a, b)
    local x, y, z = a[1] - b[1], a[2] - b[2], a[3] - b[3]
    return sqrt(x * x + y * y + z * z)
end

---@param a integer
---@param b integer
local function link(a, b)
    table.insert(level.waypoints[a].children, b)
    table.insert(level.waypoints[b].children, a)
end

---@param side integer
local function build(side)
    for i = 0, side * side - 1 do
        local x = i % side * 64 + rnd(32)
        local y = floor(i / side) * 64 + rnd(32)
        level.waypoints[i] = { origin = { x, y, 0 }, children = {} }
    end
    for i = 0, side * side - 1 do
        if i % side < side - 1 and rnd(10) < 8 then
            link(i, i + 1)
        end
        if i + side < side * side and rnd(10) < 8 then
            link(i, i + side)
        end
    end
end

---@param a Node
---@param b Node
---@return boolean
local function cheaper(a, b)
    return a.f < b.f
end

---@param self Heap
---@param item Node
local function heapinsert(self, item)
    local at = #self.data + 1
    self.data[at] = item
    while at > 1 do
        local parent = floor(at / 2)
        if not self.compare(item, self.data[parent]) then
            break
        end
        self.data[at] = self.data[parent]
        self.data[parent] = item
        at = parent
    end
end

---@param self Heap
---@return Node
local function heapremove(self)
    local top, last = self.data[1], #self.data
    local item = self.data[last]
    self.data[last] = nil
    if last == 1 then
        return top
    end
    local at = 1
    while at * 2 < last do
        local child = at * 2
        if child + 1 < last and self.compare(self.data[child + 1], self.data[child]) then
            child = child + 1
        end
        if not self.compare(self.data[child], item) then
            break
        end
        self.data[at] = self.data[child]
        at = child
    end
    self.data[at] = item
    return top
end

---@param from integer
---@param goal integer
---@return integer[]
local function search(from, goal)
    local open, best, closed = { data = {}, compare = cheaper }, {}, {}
    local target = level.waypoints[goal].origin
    heapinsert(open, { g = 0, f = 0, index = from })
    while #open.data > 0 do
        local node = heapremove(open)
        if not closed[node.index] then
            closed[node.index] = true
            if node.index == goal then
                local path = {}
                while node do
                    path[#path + 1] = node.index
                    node = node.parent
                end
                return path
            end
            local waypoint = level.waypoints[node.index]
            for _, child in ipairs(waypoint.children) do
                if not closed[child] then
                    local origin = level.waypoints[child].origin
                    local g = node.g + floor(distance(waypoint.origin, origin))
                    if not (best[child] and best[child] <= g) then
                        best[child] = g
                        local f = g + floor(distance(origin, target))
                        heapinsert(open, { g = g, f = f, index = child, parent = node })
                    end
                end
            end
        end
    end
    return {}
end

build(24)
local sum = 0
for _ = 1, tonumber(arg[1]) do
    local from = rnd(576)
    for _, index in ipairs(search(from, rnd(576))) do
        sum = (sum * 31 + index) % 1000003
    end
end
print("astar " .. sum)
