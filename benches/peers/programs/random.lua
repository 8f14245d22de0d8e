-- The random numbers of the GSC programs, which keep their seed in a field of `level`.

local level = { seed = 1 }

---@param n integer
---@return integer
return function(n)
    level.seed = (level.seed * 75 + 74) % 65537
    return level.seed % n
end
