// The C side of HotCalls.java.

#include <jni.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)

JNIEXPORT jdouble Java_HotCalls_weigh(JNIEnv *env, jclass class, jint a, jfloat b, jlong c, jdouble d, jbyte e, jfloat f,
        jchar g) {
    return a + 2.0 * b + 3.0 * c + 4 * d + 5 * e + 6.0 * f + 7 * g;
}

JNIEXPORT jfloat Java_HotCalls_half(JNIEnv *env, jclass class, jfloat value) { return value / 2; }

// Each fills the whole register, as a C compiler may for a narrow result.
JNIEXPORT jint Java_HotCalls_asBoolean(JNIEnv *env, jclass class, jint bits) { return bits; }
JNIEXPORT jint Java_HotCalls_asByte(JNIEnv *env, jclass class, jint bits) { return bits; }
JNIEXPORT jint Java_HotCalls_asChar(JNIEnv *env, jclass class, jint bits) { return bits; }
JNIEXPORT jint Java_HotCalls_asShort(JNIEnv *env, jclass class, jint bits) { return bits; }

JNIEXPORT jint Java_HotCalls_countNulls(JNIEnv *env, jclass class, jobject first, jobject second, jobject third) {
    return !first + !second + !third;
}

JNIEXPORT jlong Java_HotCalls_afterAction(JNIEnv *env, jobject this, jboolean runs, jintArray array, jstring text) {
    jclass class = JNI(FindClass, "HotCalls");
    if (runs) JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "act", "()V"));
    jint field = JNI(GetIntField, this, JNI(GetFieldID, class, "field", "I"));
    return field + JNI(GetArrayLength, array) + JNI(GetStringLength, text);
}

JNIEXPORT jint Java_HotCalls_afterSpinning(JNIEnv *env, jclass class, jint turns, jintArray array) {
    jint first = 0;
    for (volatile jint turn = 0; turn < turns; turn++) continue;
    if (array) JNI(GetIntArrayRegion, array, 0, 1, &first);
    return first;
}

JNIEXPORT jint Java_HotCalls_failIf(JNIEnv *env, jclass class, jboolean fails) {
    if (fails) JNI(ThrowNew, JNI(FindClass, "java/lang/IllegalStateException"), "asked for");
    return 5;
}

JNIEXPORT void Java_HotCalls_leaveFrameOpen(JNIEnv *env, jclass class) {
    JNI(PushLocalFrame, 1);
    // Together these would not fit in the heap.
    JNI(NewIntArray, 2000);
}

JNIEXPORT jlong Java_HotCalls_addressOf(JNIEnv *env, jclass class, jobject buffer) {
    return (jlong) JNI(GetDirectBufferAddress, buffer);
}

JNIEXPORT jint Java_HotCalls_peek(JNIEnv *env, jclass class, jlong address) { return *(jint *) address; }

JNIEXPORT jint Java_HotCalls_version(JNIEnv *env, jclass class) { return 0; }
static jint first(JNIEnv *env, jclass class) { return 1; }
static jint second(JNIEnv *env, jclass class) { return 2; }

JNIEXPORT void Java_HotCalls_register(JNIEnv *env, jclass class, jint version) {
    JNINativeMethod method = {"version", "()I", version == 1 ? first : second};
    if (version == 0) JNI(UnregisterNatives, class); else JNI(RegisterNatives, class, &method, 1);
}
