-- The GSC program `structs`, for LuaJIT. Its argument is the number of frames.

local rnd = require("random")

---@alias Player {points: integer, wounds: integer}
---@alias Stats {hits: integer, steps: integer}
---@alias Zombie {id: integer, state: string, health: integer, stats: Stats, enemy: Player?}
---@alias Hit {attacker: Player, amount: integer}

---@param id integer
---@return Zombie
local function newzombie(id)
    return { id = id, state = "idle", health = 100 + rnd(100), stats = { hits = 0, steps = 0 } }
end

---@param attacker Player
---@param amount integer
---@return Hit
local function newhit(attacker, amount)
    return { attacker = attacker, amount = amount }
end

---@param self Zombie
---@param hit Hit
local function takehit(self, hit)
    self.health = self.health - hit.amount
    self.stats.hits = self.stats.hits + 1
    self.enemy = hit.attacker
    self.state = "chase"
    hit.attacker.points = hit.attacker.points + hit.amount
end

---@param self Zombie
local function think(self)
    if self.state == "idle" then
        return
    end
    self.stats.steps = self.stats.steps + 1
    if self.stats.steps % 4 == 0 then
        self.enemy.wounds = self.enemy.wounds + 1
        self.state = "idle"
    end
end

local sum, players, zombies = 0, {}, {}
for i = 1, 4 do
    players[i] = { points = 0, wounds = 0 }
end
for i = 1, 200 do
    zombies[i] = newzombie(i - 1)
end
for _ = 1, tonumber(arg[1]) do
    for _ = 1, 100 do
        local attacker = players[rnd(4) + 1]
        local hit = newhit(attacker, 10 + rnd(30))
        takehit(zombies[rnd(200) + 1], hit)
    end
    for i, zombie in ipairs(zombies) do
        think(zombie)
        if zombie.health <= 0 then
            sum = (sum * 31 + zombie.id + zombie.stats.hits + zombie.stats.steps) % 1000003
            zombies[i] = newzombie(i - 1)
        end
    end
end
for _, player in ipairs(players) do
    sum = (sum * 31 + player.points + player.wounds) % 1000003
end
print("structs " .. sum)
