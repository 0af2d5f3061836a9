import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.IntUnaryOperator;

/** Links lambda call sites, each of which defines a hidden class, and calls each once. */
public final class LambdaLinking extends Kernel {
    private int count;

    static int add(int captured, int value) {
        return captured + value;
    }

    void setUp(Rng rng, int scale) {
        count = scale * 10;
    }

    long iterate() throws Throwable {
        MethodType unary = MethodType.methodType(int.class, int.class);
        MethodType factory = MethodType.methodType(IntUnaryOperator.class, int.class);
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            MethodHandle add = lookup.findStatic(LambdaLinking.class, "add", unary.appendParameterTypes(int.class));
            MethodHandle make = LambdaMetafactory.metafactory(lookup, "applyAsInt", factory, unary, add, unary).getTarget();
            sum += ((IntUnaryOperator) make.invokeExact(i)).applyAsInt(7);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        new LambdaLinking().measure(args);
    }
}
