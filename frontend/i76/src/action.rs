//! The actions that the game knows: their names, their arguments and their effects.

/// The maximum number of arguments that an action takes.
pub(crate) const MAX_ARITY: usize = 7;

/// The way in which a mission ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The mission is won, by the action `successAll`.
    Won,
    /// The mission is lost, by the action `failAll` or `failAllObj`.
    Lost,
}

/// An action that the VM computes itself. These take the place of the arithmetic that the instruction set lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Null,
    Set,
    Inc,
    Dec,
    StartTimer,
    True,
    False,
    IsEqual,
    IsGreater,
    IsLesser,
    TimeGreater,
    TimeLesser,
}

impl Language {
    /// Returns the number of arguments that the action takes.
    #[inline]
    pub(crate) const fn arity(self) -> usize {
        match self {
            Self::Null | Self::True | Self::False => 0,
            Self::Inc | Self::Dec | Self::StartTimer => 1,
            _ => 2,
        }
    }

    /// Returns whether the action writes its first argument.
    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Set | Self::Inc | Self::Dec | Self::StartTimer)
    }
}

/// The class of an action, which says who performs it and what it changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Language(Language),
    /// `rand`, which the VM computes itself, but which can fault and can get its number from the host.
    Random,
    /// An action that the host performs, and that has no result.
    Order,
    /// An action whose result from the host becomes the condition flag, which `JZ` tests.
    Predicate,
    /// An action whose result from the host is written to the second argument.
    Finder,
    /// An action that the host performs, and that also sets the mission's end, as many seconds ahead as its first
    /// argument says.
    End(Outcome),
    /// `playScene`, which links but aborts the game.
    Abort,
}

impl Kind {
    /// Returns whether the host can bind a function to an action of this kind.
    pub(crate) fn is_bindable(self) -> bool {
        matches!(self, Self::Order | Self::Predicate | Self::Finder | Self::End(_))
    }

    /// Returns the index of the argument that an action of this kind writes, if it writes one.
    #[inline]
    pub(crate) fn written(self) -> Option<usize> {
        match self {
            Self::Language(language) => language.writes().then_some(0),
            Self::Random => Some(0),
            Self::Finder => Some(1),
            _ => None,
        }
    }
}

/// One of the built-in operations that scripts can call, by its number in the table of actions that the game's own
/// missions have. A file's own table may be in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Action(u8);

impl Action {
    /// The length of the table of actions in the game's own missions, which lacks only `playScene`.
    pub(crate) const STOCK: usize = 95;
    pub(crate) const COUNT: usize = Self::STOCK + 1;

    /// Returns every action that the game knows, in order of number.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    /// Returns the action with this number, which must be below [`COUNT`](Self::COUNT).
    #[inline]
    pub(crate) fn numbered(number: u8) -> Self {
        Self(number)
    }

    /// Returns the action with exactly this name, if the game has one.
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Self::all().find(|action| action.name().as_bytes() == name)
    }

    #[inline]
    pub(crate) fn number(self) -> usize {
        self.0.into()
    }

    pub(crate) fn name(self) -> &'static str {
        ACTIONS[self.number()].0
    }

    /// Returns the number of arguments that the action takes.
    #[inline]
    pub(crate) fn arity(self) -> usize {
        ACTIONS[self.number()].1.into()
    }

    /// Returns the action's class, which says whether the VM or the host performs it, and what it changes.
    #[inline]
    pub(crate) fn kind(self) -> Kind {
        ACTIONS[self.number()].2
    }
}

/// Each action's name, arity and kind.
static ACTIONS: [(&str, u8, Kind); Action::COUNT] = [
    ("null", 0, Kind::Language(Language::Null)),
    ("behave", 1, Kind::Order),
    ("attack", 3, Kind::Order),
    ("sit", 1, Kind::Order),
    ("goto", 3, Kind::Order),
    ("follow", 6, Kind::Order),
    ("guard", 2, Kind::Order),
    ("evade", 4, Kind::Order),
    ("driveControl", 1, Kind::Order),
    ("camObjObj", 5, Kind::Order),
    ("camObjDir", 7, Kind::Order),
    ("camPosObj", 3, Kind::Order),
    ("camPosDir", 5, Kind::Order),
    ("camTransObj", 4, Kind::Order),
    ("camTransDir", 6, Kind::Order),
    ("do", 1, Kind::Order),
    ("set", 2, Kind::Language(Language::Set)),
    ("inc", 1, Kind::Language(Language::Inc)),
    ("dec", 1, Kind::Language(Language::Dec)),
    ("rand", 2, Kind::Random),
    ("success", 1, Kind::Order),
    ("successAll", 1, Kind::End(Outcome::Won)),
    ("fail", 1, Kind::Order),
    ("failAll", 1, Kind::End(Outcome::Lost)),
    ("reveal", 1, Kind::Order),
    ("playMovie", 1, Kind::Order),
    ("setId", 2, Kind::Language(Language::Set)),
    ("setHeliHeight", 2, Kind::Order),
    ("setSkill", 3, Kind::Order),
    ("setAgg", 2, Kind::Order),
    ("setUserRadar", 1, Kind::Order),
    ("setSiren", 2, Kind::Order),
    ("setAvoid", 2, Kind::Order),
    ("whoAttacked", 2, Kind::Finder),
    ("whoRammed", 2, Kind::Finder),
    ("whoShot", 2, Kind::Finder),
    ("nearestEnemy", 2, Kind::Finder),
    ("nearestBlg", 2, Kind::Finder),
    ("destroy", 1, Kind::Order),
    ("control", 3, Kind::Order),
    ("controlAll", 7, Kind::Order),
    ("startTimer", 1, Kind::Language(Language::StartTimer)),
    ("cb", 1, Kind::Order),
    ("teleport", 4, Kind::Order),
    ("teleportOffset", 6, Kind::Order),
    ("triggerGate", 1, Kind::Order),
    ("toggleAvoid", 1, Kind::Order),
    ("cbFrom", 2, Kind::Order),
    ("salvage", 1, Kind::Order),
    ("pushCam", 0, Kind::Order),
    ("popCam", 0, Kind::Order),
    ("setMaxAttackers", 2, Kind::Order),
    ("true", 0, Kind::Language(Language::True)),
    ("false", 0, Kind::Language(Language::False)),
    ("failAllObj", 2, Kind::End(Outcome::Lost)),
    ("isEqual", 2, Kind::Language(Language::IsEqual)),
    ("isGreater", 2, Kind::Language(Language::IsGreater)),
    ("isLesser", 2, Kind::Language(Language::IsLesser)),
    ("isEqualId", 2, Kind::Predicate),
    ("timeLesser", 2, Kind::Language(Language::TimeLesser)),
    ("timeGreater", 2, Kind::Language(Language::TimeGreater)),
    ("test", 1, Kind::Predicate),
    ("isWithin", 3, Kind::Predicate),
    ("isWithinNav", 3, Kind::Predicate),
    ("isWithinSqNav", 3, Kind::Predicate),
    ("isWithinEnemy", 2, Kind::Predicate),
    ("isAttacked", 1, Kind::Predicate),
    ("isShot", 1, Kind::Predicate),
    ("isRammed", 1, Kind::Predicate),
    ("hpLesser", 3, Kind::Predicate),
    ("isDead", 1, Kind::Predicate),
    ("allBlgDead", 0, Kind::Predicate),
    ("allEnemyDead", 1, Kind::Predicate),
    ("ammoLesser", 3, Kind::Predicate),
    ("isArrived", 1, Kind::Predicate),
    ("isAtFollow", 1, Kind::Predicate),
    ("camIsArrived", 0, Kind::Predicate),
    ("controlDone", 1, Kind::Predicate),
    ("isLit", 1, Kind::Predicate),
    ("isCBEmpty", 0, Kind::Predicate),
    ("canSee", 2, Kind::Predicate),
    ("isAirborne", 1, Kind::Predicate),
    ("isKeypress", 0, Kind::Predicate),
    ("camF12", 4, Kind::Order),
    ("killCB", 0, Kind::Order),
    ("cbPrior", 2, Kind::Order),
    ("cbFromPrior", 3, Kind::Order),
    ("isGroovesFault", 1, Kind::Predicate),
    ("setLights", 2, Kind::Order),
    ("hide", 1, Kind::Order),
    ("startCar", 1, Kind::Order),
    ("race", 4, Kind::Order),
    ("setArtillery", 2, Kind::Order),
    ("setArtilleryRate", 2, Kind::Order),
    ("stopCB", 0, Kind::Order),
    ("playScene", 0, Kind::Abort),
];
