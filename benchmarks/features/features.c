/* The native methods of JniCalls and JniFunctions. */
#include <jni.h>

JNIEXPORT jint JNICALL Java_JniCalls_add(JNIEnv *env, jclass type, jint left, jint right) {
    return left + right;
}

JNIEXPORT jlong JNICALL Java_JniCalls_twice(JNIEnv *env, jobject self, jlong value) {
    return 2 * value;
}

JNIEXPORT jint JNICALL Java_JniFunctions_sum(JNIEnv *env, jobject self, jintArray values, jint count) {
    jint copy[64], sum = (*env)->GetArrayLength(env, values);
    (*env)->GetIntArrayRegion(env, values, 0, count, copy);
    jint *pinned = (*env)->GetPrimitiveArrayCritical(env, values, NULL);
    for (int i = 0; i < count; i++) sum += copy[i] + pinned[63 - i];
    (*env)->ReleasePrimitiveArrayCritical(env, values, pinned, JNI_ABORT);
    return sum;
}

JNIEXPORT jstring JNICALL Java_JniFunctions_reverse(JNIEnv *env, jobject self, jstring word) {
    char reversed[64] = {0};
    jsize length = (*env)->GetStringUTFLength(env, word);
    const char *text = (*env)->GetStringUTFChars(env, word, NULL);
    for (int i = 0; i < length; i++) reversed[i] = text[length - 1 - i];
    (*env)->ReleaseStringUTFChars(env, word, text);
    return (*env)->NewStringUTF(env, reversed);
}

JNIEXPORT void JNICALL Java_JniFunctions_visit(JNIEnv *env, jobject self, jint value) {
    jclass type = (*env)->GetObjectClass(env, self);
    jfieldID total = (*env)->GetFieldID(env, type, "total", "I");
    jint accepted = (*env)->CallIntMethod(env, self, (*env)->GetMethodID(env, type, "accept", "(I)I"), value);
    (*env)->SetIntField(env, self, total, (*env)->GetIntField(env, self, total) + accepted);
}
