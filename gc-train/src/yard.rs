//! The old generation's memory as cars and trains, and what each car remembers.

use std::collections::{BTreeSet, VecDeque};

use ahash::HashSet;
use merapi_memory::layout::CARD_SHIFT;
use merapi_memory::{Address, PAGE_BYTES, Span};

/// Cars are as large as gives about this many, up to [`LARGEST_CAR_BYTES`].
const CARS_PER_HEAP: usize = 256;
const LARGEST_CAR_BYTES: usize = 512 << 10;
/// Once the last train has this many cars, new objects start another.
const CARS_PER_TRAIN: usize = 8;

/// The index of a car's place in the generation.
pub(crate) type CarId = usize;

/// The numbers of cards that may hold references into a car.
pub(crate) type Cards = HashSet<u32>;

/// A car. One that holds an object larger than a car takes several places, and changes trains as a whole.
pub(crate) struct Car {
    /// The memory that has been handed out.
    pub(crate) used: Span,
    pub(crate) places: usize,
    /// The number of its train.
    pub(crate) train: u64,
    /// Orders the cars of a train.
    position: u64,
    /// References from later trains.
    pub(crate) foreign: Cards,
    /// References from later cars of its own train.
    pub(crate) internal: Cards,
    /// Whether the present step is emptying it.
    pub(crate) is_condemned: bool,
}

pub(crate) struct Yard {
    reserved: Span,
    car_shift: u32,
    /// By place, up to the highest that is in use.
    cars: Vec<Option<Car>>,
    /// By place: the car that covers it.
    covering: Vec<CarId>,
    /// The free places below the highest that is in use.
    holes: BTreeSet<CarId>,
    /// Numbered from `first_train` on. There is always one, and any may be empty.
    trains: VecDeque<VecDeque<CarId>>,
    first_train: u64,
    next_position: u64,
    used_bytes: usize,
}

impl Yard {
    pub(crate) fn new(reserved: Span) -> Self {
        let car_bytes = (reserved.bytes() / CARS_PER_HEAP).next_power_of_two().clamp(PAGE_BYTES, LARGEST_CAR_BYTES);
        Self {
            reserved,
            car_shift: car_bytes.ilog2(),
            cars: Vec::new(),
            covering: Vec::new(),
            holes: BTreeSet::new(),
            trains: VecDeque::from([VecDeque::new()]),
            first_train: 0,
            next_position: 0,
            used_bytes: 0,
        }
    }

    pub(crate) fn reserved(&self) -> Span {
        self.reserved
    }

    pub(crate) fn car_bytes(&self) -> usize {
        1 << self.car_shift
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    /// The bytes of the places that no car takes.
    pub(crate) fn free_bytes(&self) -> usize {
        (self.places() - self.cars.len() + self.holes.len()) << self.car_shift
    }

    /// A span that holds every car.
    pub(crate) fn extent(&self) -> Span {
        Span::at(self.reserved.start, self.cars.len() << self.car_shift)
    }

    fn places(&self) -> usize {
        self.reserved.bytes() >> self.car_shift
    }

    /// The car that covers `address`, unless that is young.
    #[inline]
    pub(crate) fn car_at(&self, address: Address) -> Option<CarId> {
        self.covering.get(address.0.wrapping_sub(self.reserved.start.0) >> self.car_shift).copied()
    }

    #[inline]
    pub(crate) fn car(&self, id: CarId) -> &Car {
        self.cars[id].as_ref().expect("nothing refers to a free place")
    }

    #[inline]
    pub(crate) fn car_mut(&mut self, id: CarId) -> &mut Car {
        self.cars[id].as_mut().expect("nothing refers to a free place")
    }

    /// The number and the cars of the first train that has any. It is never the last, so nothing new joins it.
    pub(crate) fn first_train(&mut self) -> Option<(u64, &VecDeque<CarId>)> {
        let empty = self.trains.iter().position(|train| !train.is_empty())?;
        self.trains.drain(..empty);
        self.first_train += empty as u64;
        if self.trains.len() == 1 {
            self.trains.push_back(VecDeque::new());
        }
        Some((self.first_train, &self.trains[0]))
    }

    /// The last train, or a new one if that is long enough.
    pub(crate) fn train_for_newcomers(&mut self) -> u64 {
        if self.trains.back().is_some_and(|train| train.len() >= CARS_PER_TRAIN) {
            self.trains.push_back(VecDeque::new());
        }
        self.first_train + self.trains.len() as u64 - 1
    }

    fn train_mut(&mut self, number: u64) -> &mut VecDeque<CarId> {
        &mut self.trains[(number - self.first_train) as usize]
    }

    /// Takes between `least` and `desired` bytes for objects that are new to the generation.
    pub(crate) fn admit(&mut self, least: usize, desired: usize) -> Option<Span> {
        let last = self.first_train + self.trains.len() as u64 - 1;
        self.take_from_last_car(last, least, desired).or_else(|| {
            let train = self.train_for_newcomers();
            self.take(train, least, desired)
        })
    }

    /// Takes between `least` and `desired` bytes at the end of a train.
    #[inline]
    pub(crate) fn take(&mut self, train: u64, least: usize, desired: usize) -> Option<Span> {
        self.take_from_last_car(train, least, desired)
            .or_else(|| self.add_car(train, desired.min(self.car_bytes()).max(least)))
    }

    #[inline]
    fn take_from_last_car(&mut self, train: u64, least: usize, desired: usize) -> Option<Span> {
        let (id, car_bytes) = (*self.train_mut(train).back()?, self.car_bytes());
        let car = self.car_mut(id);
        let room = car_bytes.checked_sub(car.used.bytes()).filter(|&room| room >= least)?;
        let taken = Span::at(car.used.end, desired.min(room));
        car.used.end = taken.end;
        self.used_bytes += taken.bytes();
        Some(taken)
    }

    /// Takes back the end of a buffer, if nothing has been handed out after it.
    pub(crate) fn give_back(&mut self, unused: Span) {
        let car = self.car_at(unused.start).map(|id| self.car_mut(id));
        if let Some(car) = car.filter(|car| car.used.end == unused.end) {
            car.used.end = unused.start;
            self.used_bytes -= unused.bytes();
        }
    }

    #[cold]
    fn add_car(&mut self, train: u64, bytes: usize) -> Option<Span> {
        let places = bytes.div_ceil(self.car_bytes());
        let fits = |&first: &CarId| (1..places).all(|offset| self.holes.contains(&(first + offset)));
        let id = self.holes.iter().copied().find(fits).unwrap_or(self.cars.len());
        if id + places > self.places() {
            return None;
        }
        let count = self.cars.len().max(id + places);
        self.cars.resize_with(count, || None);
        self.covering.resize(count, id);
        self.covering[id..id + places].fill(id);
        (id..id + places).for_each(|place| _ = self.holes.remove(&place));
        let used = Span::at(self.reserved.start + (id << self.car_shift), bytes);
        let (foreign, internal) = Default::default();
        self.cars[id] = Some(Car { used, places, train, position: 0, foreign, internal, is_condemned: false });
        self.used_bytes += bytes;
        self.couple(id, train);
        Some(used)
    }

    /// Makes a car the last of a train.
    pub(crate) fn couple(&mut self, id: CarId, train: u64) {
        self.next_position += 1;
        let position = self.next_position;
        let car = self.car_mut(id);
        (car.train, car.position, car.is_condemned) = (train, position, false);
        self.train_mut(train).push_back(id);
    }

    /// Takes the first `count` cars off the first train, to be emptied.
    pub(crate) fn condemn(&mut self, count: usize) -> Vec<CarId> {
        let cars: Vec<CarId> = self.trains[0].drain(..count).collect();
        cars.iter().for_each(|&id| self.car_mut(id).is_condemned = true);
        cars
    }

    /// Frees a car that is in no train.
    pub(crate) fn scrap(&mut self, id: CarId) {
        let car = self.cars[id].take().expect("a car is freed once");
        self.used_bytes -= car.used.bytes();
        self.holes.extend(id..id + car.places);
        while self.holes.last().is_some_and(|last| last + 1 == self.cars.len()) {
            self.holes.pop_last();
            self.cars.pop();
            self.covering.pop();
        }
    }

    /// The set, and the card in it, that must record a reference from `slot` to `target`. References to later cars need
    /// none, as their source is collected first.
    #[inline]
    pub(crate) fn entry_for(&mut self, slot: Address, target: Address) -> Option<(&mut Cards, u32)> {
        let (from, to) = (self.car_at(slot)?, self.car_at(target)?);
        if from == to {
            return None;
        }
        let (source, card) = (self.car(from), ((slot - self.reserved.start) >> CARD_SHIFT) as u32);
        let (train, position) = (source.train, source.position);
        let car = self.car_mut(to);
        match (train, position) > (car.train, car.position) {
            true if train == car.train => Some((&mut car.internal, card)),
            true => Some((&mut car.foreign, card)),
            false => None,
        }
    }

    #[inline]
    pub(crate) fn remember(&mut self, slot: Address, target: Address) {
        if let Some((cards, card)) = self.entry_for(slot, target) {
            cards.insert(card);
        }
    }

    /// The memory that a remembered card covers.
    pub(crate) fn card_span(&self, card: u32) -> Span {
        Span::at(self.reserved.start + ((card as usize) << CARD_SHIFT), 1 << CARD_SHIFT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAR: usize = PAGE_BYTES;

    fn yard(places: usize) -> Yard {
        Yard::new(Span::at(Address(1 << 20), places * CAR))
    }

    #[test]
    fn only_references_to_earlier_cars_are_remembered() {
        let mut yard = yard(32);
        let cars: Vec<Address> = (0..=CARS_PER_TRAIN).map(|_| yard.admit(CAR, CAR).unwrap().start).collect();
        for (from, to) in [(0, 1), (0, CARS_PER_TRAIN), (1, 1), (1, 0), (CARS_PER_TRAIN, 1)] {
            yard.remember(cars[from], cars[to]);
        }
        let counts = |id| (yard.car(id).internal.len(), yard.car(id).foreign.len());
        assert_eq!([0, 1, CARS_PER_TRAIN].map(counts), [(1, 0), (0, 1), (0, 0)]);
    }

    #[test]
    fn a_large_object_takes_adjacent_places_which_come_back_when_it_dies() {
        let mut yard = yard(4);
        let large = yard.admit(2 * CAR + 8, 2 * CAR + 8).unwrap();
        assert_eq!(yard.admit(8, 8).unwrap().start, large.start + 3 * CAR);
        assert_eq!((yard.car_at(large.end - 8), yard.admit(CAR, CAR)), (Some(0), None));
        yard.condemn(1).into_iter().for_each(|id| yard.scrap(id));
        assert_eq!((yard.free_bytes(), yard.used_bytes()), (3 * CAR, 8));
        assert_eq!(yard.admit(3 * CAR, 3 * CAR).unwrap().start, large.start);
    }
}
