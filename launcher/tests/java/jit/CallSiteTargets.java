// Code that takes a mutable call site's target for a constant sees each change, and keeps what it got from the old one.
// flags: -Xbatch -XX:-TieredCompilation

import static support.Out.show;

import java.lang.invoke.*;
import java.lang.ref.WeakReference;

public class CallSiteTargets {
    static final MutableCallSite NUMBER = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle GET_NUMBER = NUMBER.dynamicInvoker();
    static final MutableCallSite TEXT = new MutableCallSite(text("first"));
    static final MethodHandle GET_TEXT = TEXT.dynamicInvoker();
    static final SwitchPoint RUNNING = new SwitchPoint();
    static final MethodHandle IS_RUNNING =
            RUNNING.guardWithTest(MethodHandles.constant(boolean.class, true), MethodHandles.constant(boolean.class, false));

    static WeakReference<Object> oldText;
    static Runnable[] actions = {() -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}};

    static MethodHandle text(String content) {
        return MethodHandles.constant(Object.class, new StringBuilder(content));
    }

    static int number() throws Throwable {
        return (int) GET_NUMBER.invokeExact();
    }

    /** The call of an action is never inlined, so the frames are compiled ones while it runs. */
    static String acrossAction(int action, int depth) throws Throwable {
        Object before = (Object) GET_TEXT.invokeExact();
        if (depth > 0) acrossAction(action, depth - 1); else actions[action].run();
        return before + " " + (Object) GET_TEXT.invokeExact();
    }

    public static void main(String[] args) throws Throwable {
        for (int target = 0; target < 10; target++) {
            NUMBER.setTarget(MethodHandles.constant(int.class, target));
            for (int round = 0; round < 20_000; round++) {
                if (number() != target) throw new AssertionError("an old target in round " + round + " of " + target);
            }
        }

        for (int round = 0; round < 30_000; round++) acrossAction(round % actions.length, round % 3);
        oldText = new WeakReference<>(TEXT.getTarget().invoke());
        actions[0] = () -> {
            TEXT.setTarget(text("second"));
            System.gc();
            show("held by its frames", oldText.get());
        };
        show("across a change", acrossAction(0, 5));
        System.gc();
        show("afterwards", oldText.get());

        Thread spinner = new Thread(() -> {
            try {
                while ((boolean) IS_RUNNING.invokeExact()) continue;
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        });
        spinner.start();
        Thread.sleep(300);
        SwitchPoint.invalidateAll(new SwitchPoint[] {RUNNING});
        spinner.join();
        show("a loop sees a switch point", true);
    }
}
