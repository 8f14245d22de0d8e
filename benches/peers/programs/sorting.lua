-- The GSC program `sorting`, for LuaJIT. Its argument is the number of rounds.

local rnd = require("random")

---@alias Player {id: integer, score: integer, deaths: integer}

---@param list integer[]
---@return integer[]
local function insertionsort(list)
    for i = 2, #list do
        local item, j = list[i], i - 1
        while j >= 1 and list[j] > item do
            list[j + 1] = list[j]
            j = j - 1
        end
        list[j + 1] = item
    end
    return list
end

---@param a Player
---@param b Player
---@return boolean
local function outranks(a, b)
    if a.score ~= b.score then
        return a.score > b.score
    end
    return a.deaths < b.deaths
end

---@param list Player[]
---@param before fun(a: Player, b: Player): boolean
---@return Player[]
local function mergesort(list, before)
    if #list <= 1 then
        return list
    end
    local left, right, half = {}, {}, math.floor(#list / 2)
    for i = 1, half do
        left[i] = list[i]
    end
    for i = half + 1, #list do
        right[i - half] = list[i]
    end
    left, right = mergesort(left, before), mergesort(right, before)
    local merged, l, r = {}, 1, 1
    while l <= #left or r <= #right do
        if l > #left or r <= #right and before(right[r], left[l]) then
            merged[#merged + 1] = right[r]
            r = r + 1
        else
            merged[#merged + 1] = left[l]
            l = l + 1
        end
    end
    return merged
end

local sum, players = 0, {}
for i = 1, 64 do
    players[i] = { id = i - 1 }
end
for _ = 1, tonumber(arg[1]) do
    local numbers = {}
    for i = 1, 100 do
        numbers[i] = rnd(1000)
    end
    for _, number in ipairs(insertionsort(numbers)) do
        sum = (sum * 31 + number) % 1000003
    end
    for _, player in ipairs(players) do
        player.score = rnd(20)
        player.deaths = rnd(10)
    end
    for _, player in ipairs(mergesort(players, outranks)) do
        sum = (sum * 31 + player.id) % 1000003
    end
end
print("sorting " .. sum)
