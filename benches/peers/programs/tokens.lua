-- The GSC program `tokens`, for LuaJIT. Its argument is the number of chat lines.

local rnd = require("random")
local sub, lower, find, gmatch = string.sub, string.lower, string.find, string.gmatch

---@param text string
---@return string[]
local function strtok(text)
    local words = {}
    for word in gmatch(text, "[^ ]+") do
        words[#words + 1] = word
    end
    return words
end

---@param text string
---@return string
local function stripcolours(text)
    local out, i = "", 1
    while i <= #text do
        if sub(text, i, i) == "^" then
            i = i + 1
        else
            out = out .. sub(text, i, i)
        end
        i = i + 1
    end
    return out
end

local sum, counts, size = 0, {}, 0
local commands = strtok("GIVE kick Points map say")
local things = strtok("ray_gun_zm mp7_mp dsr50_mp+steadyaim mp_dockside zm_nuked")
for _ = 1, tonumber(arg[1]) do
    local colour = rnd(8)
    local command = commands[rnd(5) + 1]
    local who = rnd(18)
    local thing = things[rnd(5) + 1]
    local line = "^" .. colour .. "!" .. command .. " ^7Player" .. who .. " " .. thing .. " " .. rnd(5000)
    local words = strtok(lower(stripcolours(line)))
    local verb = sub(words[1], 2)
    if verb == "give" then
        if find(words[3], "_mp", 1, true) then
            sum = sum + 3
        end
    elseif verb == "kick" then
        sum = sum + tonumber(sub(words[2], 7))
    elseif verb == "points" then
        sum = sum + tonumber(words[4])
    else
        sum = sum + #words[3]
    end
    for _, word in ipairs(words) do
        if not counts[word] then
            counts[word] = 0
            size = size + 1
        end
        counts[word] = counts[word] + 1
    end
    sum = sum % 1000003
end
print("tokens " .. sum .. " " .. size)
