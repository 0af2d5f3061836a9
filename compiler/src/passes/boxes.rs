//! Spells out each box that is still needed: a small number comes from the library's cache, and any other is new.

use merapi_bytecode::{BinaryOp, Conversion, Kind, Type};

use crate::ir::{Access, BlockId, Graph, Op, Order, Place, Test};

/// The number at the start of each cache.
const LEAST_CACHED: i64 = -128;

pub(super) fn expand(graph: &mut Graph) {
    let mut block = Graph::ENTRY;
    while block.index() < graph.blocks.len() {
        if let Some(position) = graph[block].body.iter().position(|&value| matches!(graph[value].op, Op::Box(..))) {
            expand_one(graph, block, position);
        }
        block.0 += 1;
    }
}

fn expand_one(graph: &mut Graph, block: BlockId, position: usize) {
    let boxed = graph[block].body.remove(position);
    let (Op::Box(class, access), &[number, cache, length]) = (graph[boxed].op, &graph[boxed].args[..]) else {
        unreachable!("the caller found a box")
    };
    let (rest, kind) = (graph.split_block(block, position), graph.kind(number));
    let [bias, length] = [-LEAST_CACHED, graph.bits(length).unwrap_or(0)].map(|bits| graph.constant(kind, bits));
    let mut index = graph.append(block, Op::Binary(BinaryOp::Add), &[number, bias], Some(kind));
    graph.append(block, Op::Branch(Test::Below), &[index, length], None);
    let [cached, new] = [(); 2].map(|()| graph.new_block_like(block));

    if kind == Kind::Long {
        index = graph.append(cached, Op::Convert(Conversion::L2I), &[index], Some(Kind::Int));
    }
    let element = Access::new(Place::Element, Type::Ref, Order::Plain);
    let found = graph.append(cached, Op::Load(element), &[cache, index], Some(Kind::Ref));
    let made = graph.append(new, Op::New(class), &[], Some(Kind::Ref));
    graph[made].state = graph[boxed].state.take();
    graph.append(new, Op::Store(access), &[made, number], None);

    for side in [cached, new] {
        graph.connect(block, side);
        graph.jump(side, rest);
    }
    (graph[boxed].op, graph[boxed].args) = (Op::Phi, [found, made].into_iter().collect());
    graph[rest].phis.push(boxed);
}
